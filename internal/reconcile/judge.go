package reconcile

import "slices"

// A judge finds the differences in a ledger.
type judge struct {
	*comparison
	report  func(Difference) error
	resend  bool
	missing wantList

	id       []byte // of the event at hand
	inFlight bool
	err      error
}

func (j *judge) judge(all entries) error {
	rows, records := all.seen(inTable), all.seen(inTopic)
	if len(rows) == 0 && records.count(inWindow) == 0 && all.seen(asLetter).at(bySource).count(inWindow) == 0 {
		return nil
	}
	j.id, j.inFlight = all[0].id, false
	switch {
	case len(records) == 0 && len(all.seen(asLetter).at(bySource)) > 0:
		j.differ(DeadLettered, bySource, bySource)
	case len(records) == 0 && len(all.seen(asSettled).at(bySource)) > 0, len(records) == 0 && rows.count(invalid) == len(rows):
		j.summary.Filtered++ // by someone's choice
	case j.topics != nil:
		j.judgeTopics(all)
		j.judgeReceivers(all, records)
	case rows.count(awaited) > 0 || len(all.seen(inLog)) > 0:
		j.inFlight = true
	default:
		j.judgeReceivers(all, rows)
	}
	if j.inFlight {
		j.summary.InFlight++
	}
	return j.err
}

func (j *judge) judgeTopics(all entries) {
	rows, records, expired := all.seen(inTable), all.seen(inTopic), false
	for i, row := range rows {
		if row.flags&invalid != 0 || i > 0 && rows[i-1].place == row.place {
			continue
		}
		switch sent := records.at(row.place); {
		case len(sent) > 0:
			if disagree(sent, rows.at(row.place)) || len(sent) >= len(rows.at(row.place)) && disagree(rows.at(row.place), sent) {
				j.differ(Altered, row.place, bySource)
			}
		case row.flags&awaited != 0 || len(all.seen(inLog)) > 0:
			j.inFlight = true
		case row.flags&mayBeGone != 0:
			expired = true
		default:
			j.differ(Unpublished, row.place, bySource)
		}
	}
	for i, record := range records {
		if i > 0 && records[i-1].place == record.place {
			continue
		}
		if sent := records.at(record.place); len(sent)-sent.count(redelivered) > max(1, len(rows.at(record.place))) {
			j.differ(Repeated, record.place, bySource)
		}
	}
	if expired {
		j.summary.Expired++
	}
}

// disagree reports whether any of some entries has a payload that none of the others has.
func disagree(some, others entries) bool {
	return slices.ContainsFunc(some, func(a entry) bool {
		return a.digest != 0 && !slices.ContainsFunc(others, func(b entry) bool { return a.digest == b.digest })
	})
}

// judgeReceivers holds each against the records that were sent.
func (j *judge) judgeReceivers(all, sent entries) {
	for i := range j.receivers {
		wanted := slices.IndexFunc(sent, func(e entry) bool { return e.wanted&(1<<i) != 0 })
		switch processed := all.seen(atReceiver).at(i); {
		case len(sent) == 0:
		case len(processed) > 0:
			if len(processed) > 1 {
				j.differ(Repeated, bySource, i)
			}
			if disagree(processed, sent) {
				j.differ(Altered, bySource, i)
			}
		case len(all.seen(asLetter).at(i)) > 0:
			j.differ(DeadLettered, bySource, i)
		case wanted < 0 || len(all.seen(asSettled).at(i)) > 0:
		case slices.ContainsFunc(sent, func(e entry) bool { return e.ahead&(1<<i) != 0 }):
			j.inFlight = true
		default:
			j.differ(Unprocessed, sent[wanted].place, i)
		}
	}
}

// differ takes the numbers of a topic and a receiver, or bySource for none.
func (j *judge) differ(kind Kind, topic, receiver int) {
	d := Difference{Source: j.Relay.Name, ID: string(j.id), Kind: kind}
	if topic != bySource {
		d.Topic = j.ledger.topics[topic]
	}
	if receiver != bySource {
		d.Receiver = j.receivers[receiver].Name
	}
	if j.summary.Differences[kind]++; j.resend && (kind == Unpublished || kind == Unprocessed) {
		j.missing.add(j.id, d.Topic)
	}
	if j.err == nil {
		j.err = j.report(d)
	}
}
