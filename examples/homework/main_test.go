package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestEachServiceHandlesEachEventOnce(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "make", "-C", "../..", "homework").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, phrase := range []string{
		"essay-1 has arrived", "essay-2 has arrived", "essay-1 has scored 60", "essay-2 has scored 100", "essay-1 is refused",
		"grading: processed at", "notification: processed at", "homework: no differences, among 2 rows", "grading: no differences, among 2 rows",
	} {
		if n := strings.Count(string(output), phrase); n != 1 {
			t.Errorf("%q comes %d times in:\n%s", phrase, n, output)
		}
	}
}
