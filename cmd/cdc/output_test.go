package main

import (
	"testing"
)

func TestVisible(t *testing.T) {
	if got, want := visible("é\\ \"a\"\x1b[2J\n\u009b\xff\ufffd"), `é\ "a"\x1b[2J\n\u009b\xff`+"\ufffd"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
