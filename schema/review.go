package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/cdc/cdc/internal/problem"
)

// A Finding is something wrong with one version of a schema.
type Finding struct {
	Type    string `json:"type"`
	Version string `json:"version"`
	Field   string `json:"field"` // such as payload.lines[].sku
	Cause   string `json:"cause"`
	Fix     string `json:"fix"`
}

// Review holds each version of the event types against the one before it, and
// its field names against snake_case. With no types it takes all. It returns how
// many schemas it has read.
func Review(ctx context.Context, store Store, types []string) (findings []Finding, count int, err error) {
	named := len(types) > 0
	if !named {
		types, err = store.Types(ctx)
	}
	errs := []error{err}
	for _, eventType := range types {
		schemas, err := store.Schemas(ctx, eventType)
		if named && err == nil && len(schemas) == 0 {
			err = problem.New("%s has no schema for the event type %q", store, eventType).WithFix("correct the name, or give none to check all")
		}
		errs, count = append(errs, err), count+len(schemas)
		slices.SortFunc(schemas, func(a, b *Schema) int { return compareVersions(a.Version, b.Version) })
		for i, s := range schemas {
			report := func(field, cause, fix string) {
				if f := (Finding{s.Type, s.Version, field, cause, fix}); !slices.Contains(findings, f) {
					findings = append(findings, f)
				}
			}
			if i > 0 {
				for _, b := range (comparison{}).breaks(shapeOf(schemas[i-1].full), shapeOf(s.full), "payload") {
					report(b.field, fmt.Sprintf("%s, which would break consumers of %s", b.change, schemas[i-1].Version),
						"keep what the old version promised, or publish this as another event type")
				}
			}
			checkNames(s.full, "payload", map[*jsonschema.Schema]bool{}, report)
		}
	}
	return findings, count, errors.Join(errs...)
}

// compareVersions puts 1.9 before 1.10.
func compareVersions(a, b string) int {
	return slices.CompareFunc(strings.Split(canonical(a), "."), strings.Split(canonical(b), "."), func(a, b string) int {
		m, _ := strconv.Atoi(a)
		n, _ := strconv.Atoi(b)
		return cmp.Or(cmp.Compare(m, n), cmp.Compare(a, b))
	})
}

var (
	snakeCase = regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)*$`)
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	notInWord = regexp.MustCompile(`[^a-z0-9]+`)
)

func checkNames(s *jsonschema.Schema, path string, seen map[*jsonschema.Schema]bool, report func(field, cause, fix string)) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if !snakeCase.MatchString(name) {
			better := strings.Trim(notInWord.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")), "_"), "_")
			report(path+"."+name, "the name is not snake_case", "name it "+cmp.Or(better, "in lower-case letters, digits and _"))
		}
		checkNames(s.Properties[name], path+"."+name, seen, report)
	}
	for _, same := range slices.Concat(conjuncts(s), s.AnyOf, s.OneOf, []*jsonschema.Schema{s.Then, s.Else}) {
		checkNames(same, path, seen, report)
	}
	tuple, _ := s.Items.([]*jsonschema.Schema)
	for _, item := range slices.Concat(tuple, s.PrefixItems, []*jsonschema.Schema{itemsOf(s)}) {
		checkNames(item, path+"[]", seen, report)
	}
	checkNames(othersOf(s), path+".*", seen, report)
}
