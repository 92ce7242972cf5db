package problem

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name that a mistyped one most likely meant, or "none" if there are no names.
func Nearest(typed string, names []string) string {
	if len(names) == 0 {
		return "none"
	}
	distance := func(name string) int {
		return levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
	}
	return slices.MinFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
