package main

import (
	"strings"
	"testing"
)

// cdc runs a command line with no input.
func cdc(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = execute(t.Context(), args, strings.NewReader(""), &out, &errs)
	return status, out.String(), errs.String()
}

func TestCommandsThatNeedNoConfiguration(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, tt := range []struct {
		args []string
		want string
	}{
		{[]string{}, "cdc check"},
		{[]string{"--help"}, "cdc check"},
		{[]string{"help", "dlq", "retry"}, "cdc dlq retry --all"},
		{[]string{"version"}, "checkpoint format 1"},
		{[]string{"version", "--json"}, `"checkpoint_format":1`},
		{[]string{"schema", "check", "--dir", "."}, "No problems in no schemas."},
		{[]string{"schema", "check", "--dir", ".", "--json"}, "[]"},
		{[]string{"completion", "zsh"}, "#compdef cdc"},
		{[]string{"__complete", "dlq", ""}, "discard"},
	} {
		if status, stdout, stderr := cdc(t, tt.args...); status != 0 || !strings.Contains(stdout, tt.want) {
			t.Errorf("cdc %q: want status 0 and %q, got %d:\n%s%s", tt.args, tt.want, status, stdout, stderr)
		}
	}
}
