package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A measure is one row of the results.
type measure struct {
	database, title, unit string
	more                  bool    // whether more is better
	target                float64 // how many times better cdc should be, or 0
	goal                  float64 // a value that cdc should reach by itself, or 0
}

// A row has a measure's values, one for each round.
type row struct {
	measure
	cdc      []float64
	debezium map[mode][]float64
	bound    bound
	limit    []float64 // the bound's values
}

// A bound is what no relay could do better than.
type bound struct {
	title  string
	target float64 // the share of it that cdc should reach, or 0
}

var (
	serversLimit = bound{title: "the server's limit"}
	noRelay      = bound{title: "no relay"}
	insertAlone  = bound{title: "the INSERT alone"}
)

type results struct{ rows []*row }

func (r *results) row(m measure) *row {
	if i := slices.IndexFunc(r.rows, func(row *row) bool { return row.measure == m }); i >= 0 {
		return r.rows[i]
	}
	r.rows = append(r.rows, &row{measure: m, debezium: map[mode][]float64{}})
	return r.rows[len(r.rows)-1]
}

func (r *results) add(m measure, who entrant, value float64) {
	log.Printf("  %s: %s %s (%v)", m.title, number(value), m.unit, who)
	if row := r.row(m); who.debezium {
		row.debezium[who.mode] = append(row.debezium[who.mode], value)
	} else {
		row.cdc = append(row.cdc, value)
	}
}

func (r *results) addLimit(m measure, b bound, value float64) {
	log.Printf("  %s: %s %s (%s)", m.title, number(value), m.unit, b.title)
	row := r.row(m)
	row.bound, row.limit = b, append(row.limit, value)
}

// rival returns the values of the mode in which Debezium did better, if it took part.
func (r *row) rival() (best []float64) {
	for _, values := range r.debezium {
		if best == nil || median(values) > median(best) == r.more {
			best = values
		}
	}
	return best
}

// ratios returns how many times better cdc was than something else, round by round.
func (r *row) ratios(other []float64) (ratios []float64) {
	for i := range min(len(r.cdc), len(other)) {
		ratio := other[i] / r.cdc[i]
		if r.more {
			ratio = 1 / ratio
		}
		ratios = append(ratios, ratio)
	}
	return ratios
}

func (r *results) print(w io.Writer) {
	database := ""
	for _, row := range r.rows {
		if row.database != database {
			database = row.database
			fmt.Fprintf(w, "\n| %s | cdc | Debezium | times better (range) | target |\n|---|--:|--:|--:|---|\n", database)
		}
		rival := row.rival()
		row.print(w, row.title, row.spell(rival), row.ratios(rival), row.target)
		if row.limit != nil {
			row.print(w, "… against "+row.bound.title, "("+row.spell(row.limit)+")", row.ratios(row.limit), row.bound.target)
		}
	}
}

var verdicts = map[bool]string{true: ", met", false: ", **short**"}

func (r *row) print(w io.Writer, title, other string, ratios []float64, target float64) {
	var spread, verdict string
	if len(ratios) > 0 {
		spread = fmt.Sprintf("**%.2f** (%.2f–%.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
		if target > 0 {
			verdict = fmt.Sprint(target, verdicts[median(ratios) >= target])
		}
	} else if r.goal > 0 {
		verdict = r.spell([]float64{r.goal}) + verdicts[median(r.cdc) > r.goal == r.more]
	}
	fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", title, r.spell(r.cdc), other, spread, verdict)
}

func (m measure) spell(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	return strings.TrimSuffix(number(median(values))+" "+m.unit, " /s")
}

// number spells a value to three figures.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	if math.Abs(rounded) >= 10_000 {
		return fmt.Sprint(rounded/1000, "k")
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
