// Command bench measures cdc and Debezium side by side, on the same servers and
// the same rows. docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

// A trial is one part of the benchmark, which can be run alone.
type trial struct {
	name string
	run  func(context.Context, *lab) error
}

// trials are in an order that keeps Debezium warm until the last, which restarts it.
func trials() []trial { return append(comparison(), namedTrials...) }

// namedTrials are run only when they are named, as the whole would take over half an hour.
var namedTrials = []trial{
	{"takeover", measureTakeover}, {"200-sources", measureManySources}, {"reconcile", measureReconcile}, {"archive", measureArchive}, {"sinks", measureSinks},
}

func comparison() []trial {
	var all []trial
	for _, w := range slices.Concat(headlineWorkloads, otherWorkloads) {
		all = append(all, trial{w.name, func(ctx context.Context, l *lab) error { return l.measureBacklog(ctx, w) }})
	}
	return append(all,
		trial{"first-start", measureFirstStart},
		trial{"latency", measureLatency},
		trial{"mapping", measureMapping},
		trial{"poll", measurePolling},
		trial{"consumer", measureConsumer},
		trial{"snapshots", measureSnapshots},
		trial{"commit-rate", measureCommitRate},
		trial{"idle", measureIdle},
		trial{"startup", measureStartup},
		trial{"remote", measureRemote},
	)
}

type settings struct {
	rounds int
	events int  // in the trials about what is published already
	alone  bool // cdc only, for tuning
}

func main() {
	var names []string
	for _, t := range trials() {
		names = append(names, t.name)
	}
	var s settings
	only := flag.String("only", strings.Join(names[:len(names)-len(namedTrials)], ","), "the `trials` to run")
	databases := flag.String("db", "mysql,postgres", "the `databases` to run them on")
	chart := flag.String("chart", "", "draw the headline ratios in this SVG `file`")
	flag.IntVar(&s.rounds, "rounds", 3, "how often to take each measurement")
	flag.IntVar(&s.events, "events", 10_000_000, "how many to reconcile or archive")
	flag.BoolVar(&s.alone, "alone", false, "measure cdc without Debezium")
	flag.Parse()

	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			log.Fatalf("there is no trial %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	results, err := run(ctx, s, strings.Split(*databases, ","), chosen)
	stop()
	results.print(os.Stdout)
	if err == nil && *chart != "" {
		err = os.WriteFile(*chart, results.chart(), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings, databases, chosen []string) (*results, error) {
	r := &results{}
	binary, err := testenv.BuildCDC(ctx)
	if err != nil {
		return r, err
	}
	defer binary.Close()
	for _, database := range databases {
		if err := runOn(ctx, &lab{settings: s, binary: binary, results: r}, database, chosen); err != nil {
			return r, err
		}
	}
	return r, nil
}

func runOn(ctx context.Context, l *lab, database string, chosen []string) error {
	defer l.close()
	if err := l.start(ctx, database); err != nil {
		return err
	}
	for _, t := range trials() {
		if !slices.Contains(chosen, t.name) {
			continue
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
		err := t.run(ctx, l)
		if cancel(); err != nil {
			return fmt.Errorf("%s on %s: %w", t.name, database, err)
		}
		log.Printf("%s on %s took %v", t.name, database, time.Since(began).Round(time.Second))
	}
	return nil
}
