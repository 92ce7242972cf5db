package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/internal/testenv"
)

// wantWorking has the cdc that install puts at a path do the main job, outside the checkout.
func wantWorking(t *testing.T, install func(path string)) {
	binary, err := testenv.Elsewhere()
	check(t, err)
	t.Cleanup(func() { check(t, binary.Close()) })
	install(binary.Path())
	s := newScenario(t, sharedPostgres(t))
	s.cdc = s.instanceOf(binary)
	s.start()
	s.insert(1, 3)
	s.wantPublished(span(1, 3))
	_, page, _ := s.cdc.Get(t.Context(), "/")
	contains(t, page, "Live events")
}

func TestReleaseArchive(t *testing.T) {
	t.Parallel()
	wantWorking(t, func(path string) {
		dist, name := t.TempDir(), "cdc-v1.2.3-"+runtime.GOOS+"-"+runtime.GOARCH
		runAtRoot(t, nil, "make", "dist", "VERSION=v1.2.3", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		read := func(file string) []byte {
			data, err := os.ReadFile(filepath.Join(dist, file))
			check(t, err)
			return data
		}
		equal(t, "the checksums", string(read("SHA256SUMS")), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(name+".tar.gz")), name))
		runAtRoot(t, nil, "tar", "-C", dist, "-xzf", filepath.Join(dist, name+".tar.gz"))
		contains(t, string(read(name+"/completions/cdc.zsh")), "#compdef cdc")
		runAtRoot(t, nil, "cp", filepath.Join(dist, name, "cdc"), path)
		contains(t, string(runAtRoot(t, nil, path, "version")), "cdc v1.2.3 ")
	})
}

func TestInstallingFromAGitURL(t *testing.T) {
	t.Parallel()
	wantWorking(t, func(path string) {
		const module = "github.com/cdc/cdc"
		repository := t.TempDir()
		runAtRoot(t, []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=."}, "sh", "-c",
			"git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -q --no-verify --no-gpg-sign -m test && git tag v1.2.3")
		goEnv := func(name string) string { return strings.TrimSpace(string(runAtRoot(t, nil, "go", "env", name))) }
		runAtRoot(t, []string{
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
			"GONOPROXY=" + module, "GOSUMDB=off", "GOBIN=" + filepath.Dir(path), "CGO_ENABLED=0",
			// A cache of its own, so that the real one gets no such version.
			"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + goEnv("GOMODCACHE") + "/cache/download," + goEnv("GOPROXY"),
		}, "go", "install", "-trimpath", "-modcacherw", module+"/cmd/cdc@v1.2.3")
		contains(t, string(runAtRoot(t, nil, path, "version")), "cdc v1.2.3 ")
	})
}

func TestKubernetesManifests(t *testing.T) {
	t.Parallel()
	cluster, err := testenv.StartKubernetes(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Close()) })
	kubectl := func(args ...string) string {
		output, err := cluster.Kubectl(t.Context(), args...)
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, output)
		}
		return output
	}
	kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
	kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", repositoryRoot+"/deploy/kubernetes")

	s := newScenario(t, sharedPostgres(t))
	s.verbatim = strings.NewReplacer(`":8420"`, testenv.Listen, "kafka:9092", s.kafka.Brokers()[0], "order-service", s.name,
		"cdc@postgres:5432/shop", s.name+"@"+s.address+"/"+s.name, "/etc/cdc-secrets/db-password", fileWith(t, password),
		"/etc/cdc-secrets/console-token", fileWith(t, "token")).Replace(kubectl("get", "configmap", "cdc", "-o", `jsonpath={.data.cdc\.yaml}`))
	s.start()
	s.insert(1, 3)
	s.wantPublished(span(1, 3))
}

func TestAlertsAndDashboard(t *testing.T) {
	t.Parallel()
	promtool, err := testenv.Promtool(t.Context())
	check(t, err)
	runAtRoot(t, nil, promtool, "test", "rules", "deploy/monitoring/alerts.test.yml")

	alerts, dashboard := document(t, "deploy/monitoring/alerts.yml"), document(t, "deploy/monitoring/dashboard.json")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1) {
		contains(t, document(t, "docs/runbook.md"), "## "+alert[1]+"\n")
		contains(t, document(t, "deploy/monitoring/alerts.test.yml"), "alertname: "+alert[1])
	}
	queries := []byte("groups:\n- name: dashboard\n  rules:\n")
	for i, query := range gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = fmt.Appendf(queries, "  - {record: panel%d, expr: %s}\n", i, strings.ReplaceAll(query.Raw, "$__rate_interval", "1m"))
	}
	equal(t, "whether the dashboard is JSON", gjson.Valid(dashboard), true)
	contains(t, string(runAtRoot(t, nil, promtool, "check", "rules", fileWith(t, string(queries)))), "SUCCESS: 11 rules")

	s := newScenario(t, sharedPostgres(t))
	s.others, s.top = []*scenario{newScenario(t, sharedMySQL(t))}, "reconcile: {every: 1s}\narchive: {url: archive}\n"
	s.start()
	for _, name := range regexp.MustCompile(`cdc_\w+`).FindAllString(alerts+dashboard+document(t, "docs/monitoring.md"), -1) {
		s.eventually("the metric "+name, func() bool {
			_, metrics, _ := s.cdc.Get(t.Context(), "/metrics")
			return strings.Contains(metrics, "\n"+name+"{") || strings.Contains(metrics, "# TYPE "+name+" ")
		})
	}
}
