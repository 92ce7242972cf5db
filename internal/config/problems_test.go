package config

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/problem/problemtest"
)

func TestProblems(t *testing.T) {
	withKafka := func(line string) string { return baseWith("sources:", "    "+line+"\nsources:") }
	withBrokers := func(brokers string) string { return baseWith("[localhost:9092]", brokers) }
	sink, sources, _ := strings.Cut(base, "sources:")
	second := "  - {name: %s, url: 'mysql://u@h/d', tables: [{name: t%s}]%s}\n"
	for _, tt := range []struct{ text, want string }{
		{"# nothing\n", "1: the file is empty"},
		{base + "cluster: a b\n", "9: cluster cannot be"},
		{base + "tracing: {endpoint: 'localhost:4318'}\n", "9: the endpoint is not a URL"},
		{withKafka("tls: {ca_file: missing.pem}"), "4: ca_file"},
		{withKafka("sasl: {mechanism: PLAIN, username: cdc}"), "4: sasl lacks a username or a password"},
		{withKafka("sasl: {mechanism: oauthbearer}"), "4: OAUTHBEARER needs one source of tokens"},
		{"- a\n", "1: the file takes keys with values, not a list"},
		{base + "---\nhttp:\n", "10: a second YAML document"},
		{base + "\tstart: now\n", "9: this line is indented with a tab"},
		{base + "    start:\u00a0now\n", "9: this line has a no-break space"},
		{baseWith("name: shop", "name:shop\n"), "5: this line is not `key: value`"},
		{baseWith("    url", "\u00a0   url"), "6: this line has a no-break space"},
		{baseWith("    url", "     url"), "6: this is not valid YAML"},
		{"```yaml\n" + base + "```\n", "1: this line is a Markdown fence"},
		{base + "   start: now\n", "9: this is not valid YAML"},
		{base + "        topic: {source_name}.events\n", "9: YAML does not take a value that starts with {"},
		{base + "        columns: {event_id: {id}}\n", "9: event_id takes a single value, not keys with values. Fix: write one value, in quotes"},
		{withBrokers("[${BROKER}]"), `3: YAML does not allow a bare ${NAME} between brackets or braces. Fix: quote it, as in brokers: ["${BROKER}"]`},
		{withBrokers(strings.Repeat("[", 10_000)), "3: this is nested more than 100 deep"},
		{strings.Repeat("- ", 10_000), "1: this is nested more than 100 deep"},
		{base + "        topic: caf\xe9\n", "9: this line is not UTF-8"},
		{base + "        <<: text\n", "<< merges keys with values"},
		{base + "http: &a {listen: *a}\n", "9: YAML takes a value that starts with * for an alias"},

		{base + "        timezone: UTC\n", `9: unknown key "timezone"; the nearest known key is "time_zone"`},
		{baseWith("tables:", "tabels:"), `7: unknown key "tabels"`},
		{base + "        columns: {Key: a}\n", `9: unknown key "Key"; the nearest known key is "key"`},
		{strings.ReplaceAll("# a\n\n"+base+"    made: poll\n", "\n", "\r\n"), `11: unknown key "made"`},
		{base + "        routes:\n          - topic: a\n          - {topic: b, when: a =}\n", "11: when: it ends where a name or a value should come"},
		{base + "        when: !done\n", "9: YAML takes a value that starts with ! for a tag"},
		{base + "        after_publish: keep\n    mode: poll\n", "9: a source that polls cannot keep rows"},
		{base + "    mode: poll\n    start: now\n", "10: a source that polls publishes every unmarked row"},
		{base + "    poll_interval: 1s\n", "9: poll_interval is only for `mode: poll`"},
		{base + "        retain: 7d\n", "9: retain is how long a marked row stays"},
		{base + "        after_publish: mark\n        retain: 7\n", `10: retain cannot be "7". Fix: write a duration with its unit`},
		{base + "      - name: task_[0-9\n", "9: the pattern"},
		{base + "        messages: outbox\n", "9: the entry has both a name and messages"},
		{base + "schemas: {require: true}\n", "9: schemas are required, and there are none"},
		{base + "schemas: {dir: nowhere}\n", "9: cannot read the schemas"},
		{base + "schemas: {registry: 'u:hunter2@registry'}\n", "9: the registry is not a URL"},
		{base + "    name: other\n", `9: the key "name" is already on line 5`},
		{baseWith("- name: outbox", "name: outbox"), "7: tables takes a list"},
		{baseWith("- name: outbox", "- outbox"), "8: an entry of tables takes keys with values"},

		{withURL("postgres://${NO_USER}:${NO_PASSWORD}@db/shop"), "6: url needs NO_USER and NO_PASSWORD, which the environment does not have"},
		{withKafka("topics: {partitions: '${NO_COUNT}'}"), "4: partitions needs NO_COUNT"},
		{withBrokers("${NO_BROKER}"), "3: brokers needs NO_BROKER"},
		{withBrokers("${BROKER:-a:1}"), "3: brokers has a ${ that does not start a variable"},

		{base + "http: {listen: 8420}\n", `9: listen cannot be "8420"`},
		{base + "http: {listen: 'http://a:1'}\n", "9: listen cannot be"},
		{"sources:" + sources, "1: there are no brokers"},
		{withBrokers("[]"), "3: there are no brokers"},
		{withBrokers("['']"), "3: a broker is empty"},
		{withBrokers("\n      - a:1\n      - kafka"), `5: the broker "kafka" is not HOST:PORT`},
		{withBrokers("a:1,b:65536"), `3: the broker "b:65536"`},
		{withBrokers("PLAINTEXT://a:1"), "without a scheme"},
		{withKafka("delivery: once"), `4: delivery cannot be "once". Fix: write exactly-once or at-least-once`},
		{withKafka("topics: {partitions: 0}"), "4: partitions cannot be 0"},
		{withKafka("topics: {partitions: 4294967297}"), "up to 2147483647"},
		{withKafka("topics: {create: maybe}"), "write true or false"},

		{sink, "1: there are no sources"},
		{baseWith("name: shop", "name:"), "5: the source has no name"},
		{baseWith("name: shop", "name: Shop"), `5: a source's name cannot be "Shop"`},
		{baseWith("name: shop", "name: _shop"), "5: a source's name cannot be"},
		{baseWith("name: shop", "name: "+strings.Repeat("a", 51)), "at most 50"},
		{baseWith("name: shop", "name: a-b") + fmt.Sprintf(second, "a_b", "", ""), "9: the source on line 5 already has the name a_b"},
		{base + "    start: earliest\n", "write existing or now"},
		{base + "    slot: My-Slot\n", "9: a slot's name cannot be"},
		{base + fmt.Sprintf(second, "b", "", ", slot: s"), "9: slot is only for a postgres:// source"},
		{base + fmt.Sprintf(second, "b", "", ", publication: p"), "9: publication is only for a postgres:// source"},
		{base + "    password_file: none\n", "9: cannot read a secret"},

		{baseWith("      - name: outbox\n", ""), "7: the source has no tables"},
		{base + "      - topic: a\n", "9: the table has no name"},
		{base + "      - name: outbox\n", `9: the table "outbox" is already on line 8`},
		{base + "        time_zone: CEST\n", `9: time_zone "CEST"`},
		{base + "        columns:\n          tags: a\n          key: 'a}'\n", "11: columns.key: the template"},
		{base + "        layouts: {'f:4': [a]}\n", "9: layouts is only for a mysql:// source"},
		{base + fmt.Sprintf(second, "b", ", layouts: {'f:4': [a, b, a]}", ""), "does not name each column once"},

		{baseWith("    url: postgres://cdc@db/shop\n", ""), "5: there is no url"},
		{withURL("jdbc:postgresql://db/shop?password=hunter2"), "6: url is a JDBC URL. Fix: drop jdbc:"},
		{withURL("mariadb://cdc:hunter2@db/shop"), "MariaDB"},
		{withURL("host=db password=hunter2"), "does not start with postgres://"},
		{withURL("cdc:hunter2@tcp(db:3306)/shop"), "does not start with postgres://"},
		{withURL("postgres://:hunter2@db/shop"), "no user"},
		{withURL("postgres://cdc:hunter2@db/"), "no database"},
		{withURL("postgres://cdc:hunter2@/shop"), "no valid host"},
		{withURL("postgres://cdc:hunter2@a:1,b:x/shop"), "no valid host"},
		{withURL("postgres://cdc:hunter2@db:70000/shop"), "no valid host"},
		{withURL("mysql://cdc:hunter2@a,b/shop"), "several hosts"},
		{withURL("postgres://cdc:%hunter2@db/shop"), "not a valid URL"},
		{withURL("postgres://cdc:a@hunter2/b@db/shop"), "not a valid URL"},
		{withURL("postgres://cdc:hunter2#@db/shop"), "not a valid URL"},
		{withURL("postgres://cdc:hunter2@db/shop") + "    password: hunter2\n", "9: the password is given twice"},
		{withURL("postgres://cdc@db/shop?password=hunter2") + "    password_file: a\n", "9: the password is given twice"},
		{base + "    password: hunter2\n    password_file: a\n", "10: the password is given twice"},

		{base + "    password: #hunter2\n", "9: password has no value"},
		{base + "    password: 'hunter2\n    start: now\nhttp:\n", "9: this is not valid YAML"},
		{base + "    password: ! hunter2\n", "9: YAML takes a value that starts with ! for a tag"},
		{base + "    password: \x1bhunter2\nhttp:\n", "9: this line has a control character"},
		{base + "    password:hunter2\n\n    start: now\n", "9: this line is not `key: value`"},
		{base + fmt.Sprintf(second, "b", "", ", password:hunter2"), "9: unknown key"},
		{base + "    password:hunter2\n", "9: this line is not `key: value`"},
		{base + "        topic: a\n          password hunter2\n", "9: this value runs on into the next line"},
		{base + fmt.Sprintf(second, "b", "", ", password: a,hunter2"), "9: unknown key"},
		{base + "    pasword: hunter2\n", `the nearest known key is "password"`},
		{baseWith("name: shop", "name: mysql://u:hunter2@h/d"), "cannot be (not shown)"},
		{withBrokers("u:hunter2@a:1"), "the broker (not shown)"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			_, err := parse("cdc.yaml", tt.text, false)
			problemtest.Want(t, err, tt.want)
		})
	}
}

func TestUnquotedPasswordIsRefusedUnseen(t *testing.T) {
	for _, start := range []string{"@", "*", "&", "!", "!!", "|", ">", "`", "[", "{", "'", `"\`, "- ", "a: ", "${"} {
		_, err := parse("cdc.yaml", base+"    password: "+start+"hunter2\n", false)
		problemtest.Want(t, err, "cdc.yaml:9: ")
	}
}

func TestAllProblemsComeAtOnceInOrder(t *testing.T) {
	_, err := parse("cdc.yaml", `sources:
  - name: A
    url: ${NO_URL}
    tables:
      - &t {name: a, topik: b}
      - {<<: *t, name: b}
sink:
  kafka:
    brokers: [a]
    topics: {partitions: many}
`, false)
	problemtest.Want(t, err, "cdc.yaml:2: a source's name", "cdc.yaml:3: url needs NO_URL", `cdc.yaml:5: unknown key "topik"`,
		"cdc.yaml:9: the broker", "cdc.yaml:10: partitions")
}

func TestAliasesCannotBlowUp(t *testing.T) {
	var text strings.Builder
	text.WriteString("a0: &a0 [x]\n")
	for i := range 100 {
		fmt.Fprintf(&text, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	_, err := parse("cdc.yaml", text.String(), false)
	problemtest.Want(t, err, "the aliases stand for more than 4 MiB")
}

func FuzzParse(f *testing.F) {
	f.Add(base)
	f.Add(base + "    password: '$${a}'\n    start: now\nhttp: {listen: ':1'}\n")
	f.Add(withURL("mysql://u:p%40@[::1]:3306/d?a=b") + "        <<: &a {topic: !!str x}\n        layouts: {? a : [*a]}\n        time_zone: >\n          UTC\n")
	located := regexp.MustCompile(`^cdc\.yaml:[1-9]\d*: `)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "password_file") {
			return // it would read whatever file the input names
		}
		c, err := parse("cdc.yaml", text, false)
		for _, p := range problem.List(err) {
			if !located.MatchString(p.Cause) || p.Fix == "" {
				t.Errorf("%v lacks its line or its fix", p)
			}
		}
		if err == nil && (len(c.Sink.Kafka.Brokers) == 0 || c.Sources[0].Driver() == "" || c.Sources[0].Tables[0].Name == "") {
			t.Errorf("accepted %+v", c)
		}
	})
}
