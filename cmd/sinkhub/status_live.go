package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sinkhub/sinkhub/hub"
)

// shownTables is how many tables status lists, beside those that have something to tell.
const shownTables = 20

func spellStage(live *hub.LiveStatus) string {
	if live.Stage == hub.Copying && live.Expected > 0 {
		return fmt.Sprintf("copying, %d of about %d rows", live.Done, live.Expected)
	}
	return string(live.Stage)
}

func spellLog(log hub.LogStatus) string {
	var parts []string
	if log.Behind != nil {
		parts = append(parts, humanize.IBytes(uint64(*log.Behind))+" not captured yet")
	}
	if log.Held != nil {
		parts = append(parts, log.Holder+" holds "+humanize.IBytes(uint64(*log.Held)))
	}
	if log.Cause != "" {
		parts = append(parts, log.Cause)
	}
	return strings.TrimSpace(log.Name + " " + strings.Join(parts, "; "))
}

func printLiveTables(table io.Writer, live *hub.LiveStatus) {
	if len(live.Tables) > 0 {
		fmt.Fprintln(table, "\nTABLE\tSTAGE\tPENDING\tDELAY")
	}
	hidden := 0
	for i, t := range live.Tables {
		if i >= shownTables && t.Pending == 0 && t.Stage == hub.Following {
			hidden++
		} else {
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", oneLine(t.Name), t.Stage, t.Pending, spellSeconds(t.DelaySeconds))
		}
	}
	if hidden > 0 {
		fmt.Fprintf(table, "and %d more with nothing pending, which --json lists\n", hidden)
	}
	if live.Uncounted > 0 {
		fmt.Fprintf(table, "the last %d records are not counted by table yet\n", live.Uncounted)
	}
}

func printLive(out io.Writer, statuses []hub.Status) error {
	table, heading := newTable(out), "\nLIVE\tSTAGE\tSOURCE'S LOG\n"
	for _, s := range statuses {
		if s.Live == nil {
			continue
		}
		var logs []string
		for _, log := range s.Live.Logs {
			logs = append(logs, spellLog(log))
		}
		fmt.Fprintf(table, "%s%s\t%s\t%s\n", heading, s.Name, spellStage(s.Live), oneLine(strings.Join(logs, ", ")))
		heading = ""
	}
	return table.Flush()
}
