package main

import (
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func TestTerminalLogKeepsSQLCopyable(t *testing.T) {
	var output strings.Builder
	encoder := terminalEncoder{zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "msg"})}
	log := zap.New(zapcore.NewCore(encoder, zapcore.AddSync(&output), zap.InfoLevel)).With(zap.String("source", "shop"))
	log.Error("source stopped", zap.String("cause", "no grant"), zap.String("fix", `ALTER ROLE "cdc" REPLICATION;`))
	want := "source stopped\t{\"source\": \"shop\"}\n    cause: no grant\n    fix: ALTER ROLE \"cdc\" REPLICATION;\n"
	if output.String() != want {
		t.Errorf("got %q, want %q", &output, want)
	}
}
