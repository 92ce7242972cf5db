package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recipe is a framework's table with a row, and what that becomes under the entry in docs/recipes.md.
// In each text ~ stands for the scenario's name, and <a|b> for what differs between PostgreSQL and MySQL.
type recipe struct {
	table, definition string
	rows              []string // only the last is published
	topic, key        string
	headers, value    []string // phrases
	afterwards        string   // a query that comes to give 0
	proposed          []string // phrases of what `cdc init` writes
}

const eventuateTable = `(%s, destination <TEXT|LONGTEXT>, headers <TEXT|LONGTEXT>, payload <TEXT|LONGTEXT>, published SMALLINT DEFAULT 0, message_partition SMALLINT, creation_time BIGINT)`

var recipes = map[string]recipe{
	"Debezium's outbox, and Quarkus": {
		table: "outboxevent", definition: `(id <UUID|CHAR(36)> PRIMARY KEY, aggregatetype VARCHAR(255), aggregateid VARCHAR(255), type VARCHAR(255),
			timestamp <TIMESTAMP|DATETIME(6)>, payload VARCHAR(8000), tracingspancontext VARCHAR(256))`,
		rows:  []string{"'3f6c1d2e-8a4b-4c7d-9e10-5b2a7c9d0e1#', '~', '42', 'OrderPlaced', '2026-03-04 10:20:30.123456', '{\"orderId\":42}', '\ntraceparent=00-ab-cd-01\n'"},
		topic: "outbox.event.~", key: "42", headers: []string{"{traceparent 00-ab-cd-01}"},
		value:    []string{`"event_type":"OrderPlaced"`, `"timestamp":"2026-03-04T10:20:30.123456Z"`, `"payload":{"orderId":42}}`},
		proposed: []string{"traceparent: tracingspancontext", `write "{aggregatetype}"`, "Choose one:"},
	},
	"Eventuate Tram": {
		table: "message", definition: fmt.Sprintf(eventuateTable, "id VARCHAR(255) PRIMARY KEY"),
		rows: []string{
			`'sent#', '~', '{}', '{}', 1, NULL, 1772619630123`,
			`'0000019cb85d062b-0#', '~', '{"PARTITION_ID":"42","event-type":"com.example.OrderPlaced"}', '{"orderId":42}', 0, NULL, 1772619630123`,
		},
		topic: "~", key: "42", headers: []string{"{event_type com.example.OrderPlaced} {PARTITION_ID 42} {event-type com.example.OrderPlaced}"}, value: []string{`{"orderId":42}`},
		proposed: []string{"timestamp: creation_time", "headers: headers", "published: published"},
	},
	"Eventuate Tram with database ids": {
		table: "message", definition: fmt.Sprintf(eventuateTable, "dbid BIGINT PRIMARY KEY, id VARCHAR(255)"),
		rows:  []string{`25#, '', '~', '{"PARTITION_ID":"42"}', '{"orderId":42}', 0, NULL, 1772619630123`},
		topic: "~", key: "42", headers: []string{"{event_type ~} {ID 00000000000000f", "-0000000000000001}"}, value: []string{`{"orderId":42}`},
	},
	"Spring Modulith": {
		table: "<event_publication|EVENT_PUBLICATION>", definition: `(ID <UUID|VARCHAR(36)> PRIMARY KEY, LISTENER_ID <TEXT|VARCHAR(512)>, EVENT_TYPE <TEXT|VARCHAR(512)>,
			SERIALIZED_EVENT <TEXT|VARCHAR(4000)>, PUBLICATION_DATE <TIMESTAMPTZ|TIMESTAMP(6)>, COMPLETION_DATE <TIMESTAMPTZ|TIMESTAMP(6) NULL>, STATUS VARCHAR(20))`,
		rows: []string{
			`'0b1f0c44-2d6e-4f3a-8c55-71e0a2b4d6f#', 'com.example.Mail.on(com.example.OrderPlaced)', 'com.example.OrderPlaced', '{"orderId":42}', '2026-03-04 10:20:30', NULL, 'PUBLISHED'`,
			`'9b1f0c44-2d6e-4f3a-8c55-71e0a2b4d6f#', 'com.example.Billing.on(com.example.OrderPlaced)', 'com.example.OrderPlaced', '{"orderId":42}', '2026-03-04 10:20:30.123456', NULL, 'PUBLISHED'`,
		},
		topic: "~.events", key: "42", value: []string{`{"event_id":"9b1f`, `"timestamp":"2026-03-04T10:20:30.123456Z"`, `"payload":{"orderId":42}}`},
		proposed: []string{"key: <serialized_event|SERIALIZED_EVENT>.orderId"},
	},
	"DotNetCore.CAP": {
		table: "<cap.published|`cap.published`>", definition: `(<"Id"|Id> BIGINT PRIMARY KEY, <"Version"|Version> VARCHAR(20), <"Name"|Name> VARCHAR(200),
			<"Content" TEXT|Content LONGTEXT>, <"Retries"|Retries> INT, <"Added" TIMESTAMP|Added DATETIME>, <"StatusName"|StatusName> VARCHAR(40))`,
		rows: []string{
			`102914001234567890#, 'v1', '~', '{"Headers":{"cap-msg-id":"1","cap-msg-type":"Later","cap-delaytime":"00:01:00"},"Value":{"OrderId":41}}', 0, '2026-03-04 11:20:30', 'Delayed'`,
			`202914001234567890#, 'v1', '~', '{"Headers":{"cap-callback-name":null,"cap-msg-id":"2","cap-msg-type":"OrderPlaced"},"Value":{"OrderId":42}}', 0, '2026-03-04 11:20:30', 'Scheduled'`,
		},
		topic: "~", key: "202914001234567890#", headers: []string{"{event_id 202914001234567890#} {event_type OrderPlaced} {cap-callback-name }"}, value: []string{`{"OrderId":42}`},
		proposed: []string{"event_type: Content.Headers.cap-msg-type", "payload: Content.Value", "headers: Content.Headers", "timestamp: Added", "time_zone: UTC"},
	},
	"Watermill with the forwarder": {
		table: "watermill_forwarder_topic", definition: "(<\"offset\"|`offset`> BIGINT, uuid VARCHAR(36), created_at TIMESTAMP, payload JSON, metadata JSON" +
			"<, transaction_id XID8 DEFAULT pg_current_xact_id(), PRIMARY KEY (transaction_id, \"offset\")|, PRIMARY KEY (`offset`)>)",
		rows:  []string{`#, 'wrapper', '2026-03-04 10:20:30', '{"destination_topic":"~","uuid":"c2a9-#","payload":"eyJvcmRlcklkIjo0Mn0=","metadata":{"name":"main.OrderPlaced"}}', '{}'`},
		topic: "~", key: "watermill_forwarder_topic", value: []string{`{"orderId":42}`},
		headers:  []string{"{event_id c2a9-#} {event_type main.OrderPlaced} {_watermill_message_uuid c2a9-#} {name main.OrderPlaced}"},
		proposed: []string{"event_id: payload.uuid", "event_type: payload.metadata.name", "payload: payload.payload", "payload_encoding: base64-json"},
	},
	"EventSauce": {
		table: "outbox_messages", definition: `(id <BIGINT|BIGINT UNSIGNED> PRIMARY KEY, consumed <BOOL|TINYINT(1) UNSIGNED> NOT NULL, payload <JSON|VARCHAR(16001)>)`,
		rows: []string{`#, false, '{"headers":{"__aggregate_root_id":"42","__aggregate_root_version":1,"__event_type":"shop.order_placed",` +
			`"__time_of_recording":"2026-03-04 10:20:30.123456+0000"},"payload":{"order_id":42}}'`},
		topic: "~.events", key: "42", headers: []string{"{row_id #}", "{__aggregate_root_version 1}"},
		value:      []string{`"event_type":"shop.order_placed"`, `"timestamp":"2026-03-04T10:20:30.123456Z"`, `"payload":{"order_id":42}}`},
		afterwards: "SELECT COUNT(*) FROM outbox_messages WHERE NOT consumed",
		proposed:   []string{"key: payload.headers.__aggregate_root_id", "timestamp: payload.headers.__time_of_recording", "published: consumed"},
	},
	"tomorrow-one's transactional-outbox": {
		table: "outbox_kafka", definition: "(id BIGINT PRIMARY KEY, created <TIMESTAMP|DATETIME(3)>, processed <TIMESTAMP|DATETIME>, topic VARCHAR(128), <key|`key`> VARCHAR(128)," +
			" value <BYTEA|BLOB>, headers <JSONB|JSON>)",
		rows:  []string{`#, '2026-03-04 11:20:30.123', NULL, '~', '42', <'\x082a'|X'082a'>, '{"x-value-type":"shop.OrderPlaced"}'`},
		topic: "~", key: "42", headers: []string{"{event_type shop.OrderPlaced} {row_id #} {x-source ~} {x-value-type shop.OrderPlaced}"}, value: []string{"\x08\x2a"},
		afterwards: "SELECT COUNT(*) FROM outbox_kafka WHERE processed IS NULL OR processed < LOCALTIMESTAMP + INTERVAL '30' MINUTE",
		proposed:   []string{"event_type: headers.x-value-type", "key: key", "payload_encoding: bytes"},
	},
	"Sharded task tables": {
		table: "task_07", definition: `(id BIGINT PRIMARY KEY, topic VARCHAR(64), message TEXT, state VARCHAR(16), create_time <TIMESTAMP|DATETIME>)`,
		rows:  []string{`#, '~', '{"order_id":42}', 'create', '2026-03-04 18:20:30'`},
		topic: "~", key: "42", headers: []string{"{row_id #}"}, value: []string{`"timestamp":"2026-03-04T10:20:30Z"`, `"payload":{"order_id":42}}`},
		afterwards: "SELECT COUNT(*) FROM task_07", proposed: []string{"key: message.order_id", "payload: message"},
	},
}

var (
	documentedRecipe = regexp.MustCompile("(?ms)^## (.*?)\n.*?```yaml\n- (.*?)```")
	alternatives     = regexp.MustCompile(`<([^<>|]*)\|([^<>|]*)>`)
)

// fill spells a recipe's text for the scenario, with a number for #.
func (s *scenario) fill(text string, n int) string {
	return strings.NewReplacer("~", s.name, "#", fmt.Sprint(n)).Replace(alternatives.ReplaceAllString(text, s.pick("$1", "$2")))
}

// documentedRecipes returns each entry of the page by its heading.
func documentedRecipes(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../docs/recipes.md")
	check(t, err)
	entries := map[string]string{}
	for _, match := range documentedRecipe.FindAllStringSubmatch(string(page), -1) {
		entries[match[1]] = "  " + match[2]
	}
	return entries
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	entries := documentedRecipes(t)
	equal(t, "the recipes in the docs, less the one for log messages", len(entries)-1, len(recipes))
	for title, r := range recipes {
		t.Run(title, func(t *testing.T) {
			onEach(t, func(s *scenario) { s.followRecipe(r, entries[title]) })
		})
	}
}

// followRecipe publishes the rows once by query and once from the log, and then sees what `cdc init` makes of them.
func (s *scenario) followRecipe(r recipe, entry string) {
	table := s.fill(r.table, 0)
	if s.postgres {
		s.exec("CREATE SCHEMA cap AUTHORIZATION " + s.name)
	}
	s.createTable(table, s.fill(r.definition, 0))
	s.grantEditing()
	insert := func(n int) {
		for _, row := range r.rows {
			s.exec(s.fill("INSERT INTO "+table+" VALUES ("+row+")", n))
		}
	}
	insert(1)
	s.exec("DROP TABLE domain_event")
	if r.proposed != nil {
		proposal := s.initialize(0, "-")
		for _, phrase := range r.proposed {
			contains(s.T, proposal, s.fill(phrase, 0))
		}
	}

	s.tables, s.source = asFlow(s.T, strings.ReplaceAll(entry, "eventuate.", "")), ", start: existing"
	s.start()
	insert(2)
	for _, record := range s.take(s.fill(r.topic, 0), 2) {
		s.wantRecipeRecord(r, record)
	}
	if r.afterwards != "" {
		s.awaitValue(r.afterwards, "0")
	}
	equal(s.T, "the dead letters", len(s.records(s.name+".dead-letters")), 0)
}

func (s *scenario) wantRecipeRecord(r recipe, record *kgo.Record) {
	s.Helper()
	matches := func(n int, text string, phrases ...string) bool {
		for _, phrase := range phrases {
			if !strings.Contains(text, s.fill(phrase, n)) {
				return false
			}
		}
		return true
	}
	headers := fmt.Sprintf("%s", record.Headers)
	for _, n := range []int{1, 2} {
		if string(record.Key) == s.fill(r.key, n) && matches(n, headers, r.headers...) && matches(n, string(record.Value), r.value...) {
			return
		}
	}
	s.Errorf("got the key %s, the headers %s and the value %s", record.Key, headers, record.Value)
}
