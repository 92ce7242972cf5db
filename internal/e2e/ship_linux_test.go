package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/testenv"
)

func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	analyze, err := testenv.SystemTool(t.Context(), "systemd", "systemd-analyze")
	check(t, err)
	unit := filepath.Join(t.TempDir(), "cdc.service")
	text := strings.ReplaceAll(document(t, "deploy/systemd/cdc.service"), "/usr/local/bin/cdc", sharedBinary(t).Path())
	check(t, os.WriteFile(unit, []byte(text), 0o444))
	findings := runAtRoot(t, nil, "sh", "-c", `"$0" verify "$1" 2>&1`, analyze, unit)
	equal(t, "what systemd-analyze finds", lineWith(string(findings), "cdc.service"), "")
}
