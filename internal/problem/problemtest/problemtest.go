// Package problemtest checks errors as users will read them.
package problemtest

import (
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/problem"
)

// Want fails unless err has one lasting problem for each text, with a fix, and without the password that tests use.
func Want(t *testing.T, err error, texts ...string) {
	t.Helper()
	problems := problem.List(err)
	if len(problems) != len(texts) {
		t.Fatalf("got %d problems, want %d:\n%v", len(problems), len(texts), err)
	}
	for i, p := range problems {
		if !strings.Contains(p.Error(), texts[i]) || p.Fix == "" || p.Passing {
			t.Errorf("got %v\nwant a lasting problem with a fix and %s", p, texts[i])
		}
		if strings.Contains(p.Error(), "hunter2") {
			t.Errorf("the password is in %v", p)
		}
	}
}
