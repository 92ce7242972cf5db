package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"debug/buildinfo"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/testenv"
)

// These tests need no Docker engine. They give native servers and a native cdc
// what the compose files would give the containers.

const repositoryRoot = "../.."

// A composeService is what `docker-compose config` makes of a service.
type composeService struct {
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

func TestComposeStack(t *testing.T) {
	t.Parallel()
	services := composeServices(t, "docker-compose.yml")
	postgres := own(t, testenv.StartPostgres, testenv.PostgresOptions{Settings: services["postgres"].postgresSettings()})
	mysql := own(t, testenv.StartMySQL, testenv.MySQLOptions{})
	kafka := own(t, testenv.StartKafka, testenv.KafkaOptions{})
	services["postgres"].initialize(t, postgres, "POSTGRES_DB")
	services["mysql"].initialize(t, mysql, "MYSQL_DATABASE")
	cdc := services["cdc"].newCDC(t, strings.NewReplacer(
		"postgres:5432", postgres.Addr(), "mysql:3306", mysql.Addr(), "kafka:19092", kafka.Brokers()[0]))

	for range 2 { // `docker compose up` again, on the same volumes
		check(t, cdc.Start(t.Context()))
		equal(t, "the events", tailedOrders(t, cdc, append(services["events"].Command, "--count=6")...), `
mysql-shop.events A-17 order.created
mysql-shop.events A-17 order.paid
mysql-shop.events A-19 order.created
postgres-shop.events A-17 order.created
postgres-shop.events A-17 order.paid
postgres-shop.events A-19 order.created`)
		status := (&scenario{T: t}).api(cdc, "status", "console-secret")
		equal(t, "the console's answer to the documented token", status, http.StatusOK)
		check(t, cdc.Stop(t.Context()))
	}
	if log := cdc.Log(); strings.Contains(log, `"at risk"`) || strings.Contains(log, `"level":"error"`) {
		t.Errorf("cdc finds fault with the stack:\n%s", log)
	}
}

func TestComposeProfiles(t *testing.T) {
	t.Parallel()
	services, mysql := composeServices(t, "docker-compose.yml", "COMPOSE_PROFILES=*"), own(t, testenv.StartMySQL, testenv.MySQLOptions{})
	services["mysql"].initialize(t, mysql, "MYSQL_DATABASE")
	for _, kind := range testenv.BrokerKinds {
		service, broker := services["cdc-"+kind], sharedBrokers[kind](t)
		text := service.mounted(t, "/etc/cdc")[0]
		_, err := config.Load(fileWith(t, os.Expand(text, func(name string) string { return service.Environment[name] })))
		check(t, err)

		topic := cmp.Or(map[string]string{"rocketmq": "rocketmq-shop-events"}[kind], kind+"-shop.events")
		check(t, broker.Declare(t.Context(), topic))
		cdc := service.newCDC(t, strings.NewReplacer("mysql:3306", mysql.Addr(), regexp.MustCompile(kind+`: \{.*`).FindString(text), broker.Sink))
		check(t, cdc.Start(t.Context()))
		ctx, seen := context.WithTimeout(t.Context(), patience)
		broker.Consume(ctx, topic, func(*kgo.Record) { seen() })
		seen()
		equal(t, "what ended the wait for an event from "+kind, ctx.Err(), context.Canceled)
		check(t, cdc.Stop(t.Context()))
	}
}

func TestComposeForOwnServers(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	service := composeServices(t, "deploy/docker-compose.yml", "KAFKA_BROKERS="+s.kafka.Brokers()[0],
		"DATABASE_URL="+strings.Replace(s.url(), ":"+password, "", 1), "DB_PASSWORD="+password)["cdc"]
	check(t, service.newCDC(t, strings.NewReplacer("order-service", s.name)).Start(s.patient()))
	s.insert(1, 3)
	s.wantPublished(span(1, 3))
}

func TestDockerfileBuildsAStaticCDC(t *testing.T) {
	t.Parallel()
	dockerfile, err := os.ReadFile(filepath.Join(repositoryRoot, "Dockerfile"))
	check(t, err)
	line := regexp.MustCompile(`(?m)^RUN (.*go build.*)$`).FindSubmatch(dockerfile)
	if line == nil {
		t.Fatal("the Dockerfile has no go build")
	}
	binary := filepath.Join(t.TempDir(), "cdc")
	runAtRoot(t, []string{"VERSION=v1.2.3", "OUT=" + binary}, "sh", "-c", strings.Replace(string(line[1]), "/out/cdc", `"$OUT"`, 1))

	contains(t, string(runAtRoot(t, nil, binary, "version")), "cdc v1.2.3 ")
	// A library that looks methods up by name makes the linker keep them all, which costs every user 15 MiB.
	equal(t, "whether the linker has kept unused methods", strings.Contains(string(runAtRoot(t, nil, "go", "tool", "nm", binary)), "go-redis/v9.(*Client).GeoAdd"), false)
	info, err := buildinfo.ReadFile(binary)
	check(t, err)
	equal(t, "it is built without cgo", slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}), true)
}

// composeServices validates a compose file, and fails if it opens a port to other machines.
func composeServices(t *testing.T, file string, env ...string) map[string]composeService {
	t.Helper()
	compose, err := testenv.Tool(t.Context(), "docker-compose", "5.5.1", "docker-compose")
	check(t, err)
	var project struct{ Services map[string]composeService }
	check(t, json.Unmarshal(runAtRoot(t, env, compose, "--file", file, "config", "--format=json"), &project))
	for name, service := range project.Services {
		for _, port := range service.Ports {
			equal(t, "the address of a port of "+name, port.HostIP, "127.0.0.1")
		}
	}
	return project.Services
}

func runAtRoot(t *testing.T, env []string, program string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = repositoryRoot, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return stdout
}

// mounted returns the text of each file that is mounted under a path.
func (c composeService) mounted(t *testing.T, path string) (texts []string) {
	t.Helper()
	for _, volume := range c.Volumes {
		if strings.HasPrefix(volume.Target, path) {
			text, err := os.ReadFile(volume.Source)
			check(t, err)
			texts = append(texts, string(text))
		}
	}
	if len(texts) == 0 {
		t.Fatal("nothing is mounted at", path)
	}
	return texts
}

func (c composeService) postgresSettings() map[string]string {
	settings := map[string]string{"wal_level": "replica"} // the image's default
	for _, arg := range c.Command {
		if name, value, ok := strings.Cut(arg, "="); ok {
			settings[name] = value
		}
	}
	return settings
}

// initialize does what a database image does on its first start.
func (c composeService) initialize(t *testing.T, server databaseServer, databaseVariable string) {
	t.Helper()
	run := func(database, statements string) {
		db, err := server.Open(database)
		check(t, err)
		defer db.Close()
		_, err = db.ExecContext(t.Context(), statements)
		check(t, err)
	}
	database := c.Environment[databaseVariable]
	run("", "CREATE DATABASE "+database)
	for _, script := range c.mounted(t, "/docker-entrypoint-initdb.d/") {
		run(database, script)
	}
}

// newCDC returns a cdc with the service's file and variables, but a loopback port for HTTP.
func (c composeService) newCDC(t *testing.T, native *strings.Replacer) *testenv.CDC {
	t.Helper()
	config := c.mounted(t, "/etc/cdc/cdc.yaml")[0]
	const listen = `":8420"`
	contains(t, config, listen)
	cdc, err := sharedBinary(t).New(native.Replace(strings.Replace(config, listen, testenv.Listen, 1)) + "cluster: " + strings.ToLower(rand.Text()))
	check(t, err)
	t.Cleanup(func() { check(t, cdc.Close()) })
	for name, value := range c.Environment {
		cdc.Env = append(cdc.Env, name+"="+native.Replace(value))
	}
	return cdc
}

// tailedOrders runs `cdc tail`, and returns a line for each event, by topic and key.
func tailedOrders(t *testing.T, cdc *testenv.CDC, args ...string) string {
	t.Helper()
	result, err := cdc.Command((&scenario{T: t}).patient(), "", args...)
	if err != nil || result.Status != 0 {
		t.Fatalf("cdc %s: %v, %+v\n%s", args, err, result, cdc.Log())
	}
	var events [][]string // topic, key and value
	for line := range strings.Lines(result.Stdout) {
		events = append(events, strings.SplitN(line, "  ", 3))
	}
	slices.SortStableFunc(events, func(a, b []string) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	var lines strings.Builder
	for _, e := range events {
		lines.WriteString("\n" + e[0] + " " + e[1] + " " + gjson.Get(e[2], "event_type").Str)
	}
	return lines.String()
}
