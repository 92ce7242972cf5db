package main

import (
	"os"
	"strings"
	"testing"
)

const password = "hunter2"

// inFolderOfConfigurations writes files with which every command stops before it connects.
func inFolderOfConfigurations(t *testing.T) {
	t.Chdir(t.TempDir())
	const good = "sink: {kafka: {brokers: [127.0.0.1:1]}}\nsources:\n  - name: shop\n    url: mysql://cdc:" + password + "@127.0.0.1:1/shop\n    tables: [{name: outbox}]\n"
	for name, text := range map[string]string{
		"good.yaml":  good,
		"typo.yaml":  good + "clustr: a\n",
		"unset.yaml": strings.Replace(good, password, "${CDC_TEST_UNSET}", 1),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMistakesOfUsage(t *testing.T) {
	inFolderOfConfigurations(t)
	const url = "postgres://cdc:" + password + "@localhost/shop"
	for _, tt := range []struct{ args, cause, fix string }{
		{"runn", `no command "runn"`, "the nearest is run;"},
		{"stauts --json", `no command "stauts"`, "the nearest is status;"},
		{"dlq lst", `no command "lst"`, "the nearest is list;"},
		{"completion fsh", `no command "fsh"`, "the nearest is fish;"},
		{"help dlq lst", `no command "lst"`, "the nearest is list;"},
		{"checkpoint", "needs a command", "reset, show"},
		{"--version", "unknown flag", "trace, version"},

		{"tail --from-beginnin", "unknown flag", "the nearest is --from-beginning; see `cdc tail --help`"},
		{"status -json", "unknown shorthand", "the nearest is --json;"},
		{"tail --source shop", "unknown flag", "name the source without --source"},
		{"find shop", `does not expect "shop"`, "put --source before it"},
		{"find --key", "needs an argument", "`cdc find --key A-17`"},

		{"remove", "the SOURCE is missing", "`cdc remove order-service`"},
		{"remove shop billing", `does not expect "billing"`, "`cdc remove order-service`"},
		{"dlq show", "the ID is missing", "`cdc dlq show e-17`"},
		{"dlq retry", "either ids or --all", "`cdc dlq retry e-17`"},
		{"dlq discard --all --yes --source shop --group billing", "--source and --group", "leave one out"},
		{"find --source shop --topic billing.events", "--source and --topic", "leave one out"},
		{"replay --key A-17", "--to is missing", "--to billing.rebuild"},
		{"checkpoint reset shop", "either --from or --pass", "--from rows"},
		{"checkpoint reset shop --pass 12", "no row's digest", "copy the command"},
		{"import debezium c.json --connect a --offsets b", "--connect and --offsets", "leave one out"},

		{"find --since yesterday", `--since: "yesterday" is not a time`, "such as 90m"},
		{"find --since 1h --until 2h", "--since is not before --until", "swap them"},
		{"tail --count -1", `--count cannot be "-1"`, "a positive whole number"},
		{"preview --count 0", "--count cannot be 0", "from 1 to 1000"},

		// '' is what the shell makes of a variable that is not set.
		{"dlq discard --all --yes --source ''", "--source is empty", "give it a value"},
		{"trace ''", "an argument is empty", "`cdc trace 0b5f"},

		{"run", "cdc.yaml: there is no such file", "\n       sink:\n         kafka:\n"},
		{"run -c typo.yaml", `typo.yaml:6: unknown key "clustr"`, "cluster"},
		{"run -c unset.yaml", "CDC_TEST_UNSET", "CDC_TEST_UNSET"},
		{"check -c good.yaml shoq", `no source "shoq"`, "name one of shop"},
		{"schema check --dir nope", "cannot read the schemas", "with --dir"},
		{"archive verify -c good.yaml", "has no archive", "add `archive:"},

		{"init localhost/shop", "does not start with postgres://", "USER:PASSWORD@HOST"},
		{"run " + url, "cdc:xxxxx@localhost", "`cdc run`"},
		{"check -c good.yaml " + url, "cdc:xxxxx@localhost", "name one of shop"},
	} {
		t.Run(tt.args, func(t *testing.T) {
			status, stdout, stderr := cdc(t, strings.Split(strings.ReplaceAll(tt.args, "''", ""), " ")...)
			cause, fix, _ := strings.Cut(stderr, "\n  fix: ")
			if status != exitUsage || stdout != "" || !strings.Contains(cause, tt.cause) || !strings.Contains(fix, tt.fix) || strings.Contains(stderr, password) {
				t.Errorf("want status 2, the cause %q, the fix %q and no password; got %d:\n%s%s", tt.cause, tt.fix, status, stdout, stderr)
			}
		})
	}
}
