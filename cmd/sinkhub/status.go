package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
)

const watchEvery = 2 * time.Second

func statusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status [NAME]", Short: "Show whether data is moving, and why not", Args: cobra.MaximumNArgs(1)}
	asJSON := command.Flags().Bool("json", false, "print JSON: one object for a name, otherwise a list")
	watch := command.Flags().BoolP("watch", "w", false, "show it again every 2 s until interrupted; with --json, a line each time")
	command.RunE = addClientFlags(command).onHub(func(ctx context.Context, out io.Writer, h api.Client, args []string) error {
		show := func(out io.Writer) error {
			if len(args) == 1 {
				status, err := api.Status.Call(ctx, h, args[0], api.None{})
				return printAs(out, status, err, *asJSON, printStatus)
			}
			statuses, err := api.Statuses.Call(ctx, h, "", api.None{})
			return printAs(out, statuses, err, *asJSON, printStatuses)
		}
		if *watch {
			return watchStatus(ctx, out, *asJSON, show)
		}
		return show(out)
	})
	return command
}

func printAs[T any](out io.Writer, value T, err error, asJSON bool, asText func(io.Writer, T) error) error {
	if err != nil {
		return err
	} else if asJSON {
		return printJSON(out, value)
	}
	return asText(out, value)
}

// watchStatus outlasts a restart of the hub, once it has had an answer.
func watchStatus(ctx context.Context, out io.Writer, asJSON bool, show func(io.Writer) error) error {
	between := "\n"
	if info, err := os.Stdout.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		between = "\x1b[H\x1b[2J"
	}
	for first := true; ; first = false {
		var shown, frame bytes.Buffer
		switch err := show(&shown); {
		case ctx.Err() != nil:
			return nil
		case err != nil && (first || errors.Is(err, hub.ErrNotFound)):
			return err
		case err != nil && asJSON:
			logger.Warn("no status", "cause", err)
		case asJSON:
			_ = json.Compact(&frame, bytes.TrimSpace(shown.Bytes())) // it was just encoded
			frame.WriteByte('\n')
		default:
			if fmt.Fprintf(&frame, "%s%s\n%s", between, time.Now().UTC().Format(time.RFC3339), &shown); err != nil {
				fmt.Fprintln(&frame, err)
			}
		}
		if _, err := frame.WriteTo(out); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchEvery):
		}
	}
}

// oneLine keeps text that may come from a record on one line, and from steering the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

func spellSeconds(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return (time.Duration(*seconds) * time.Second).String()
}

func spellTime(t time.Time) string {
	if t.IsZero() {
		return ""
	} else if wait := time.Until(t).Round(time.Second); wait > 0 {
		return fmt.Sprintf("%s (in %s)", t.Format(time.RFC3339), wait)
	}
	return fmt.Sprintf("%s (%s ago)", t.Format(time.RFC3339), time.Since(t).Round(time.Second))
}

// figure marks a number that the brokers have not just given.
func figure(s hub.Status, n int64) string {
	if s.Stale && s.MeasuredAt.IsZero() {
		return "?"
	} else if s.Stale {
		return fmt.Sprint(n, "?")
	}
	return fmt.Sprint(n)
}

func printStatuses(out io.Writer, statuses []hub.Status) error {
	table := newTable(out)
	fmt.Fprintln(table, "NAME\tSTATE\tLAG\tDEAD\tTOPIC\tBEHIND\tFOR\tCAUSE")
	for _, s := range statuses {
		lasted := "-"
		if !s.Since.IsZero() {
			lasted = time.Since(s.Since).Round(time.Second).String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			s.Name, s.State, figure(s, s.Lag), figure(s, s.Dead), s.Topic, spellSeconds(s.LagSeconds), lasted, oneLine(s.Cause))
	}
	return errors.Join(table.Flush(), printJobs(out, statuses), printLive(out, statuses))
}

func spellRetention(r *hub.Retention) string {
	var parts []string
	if r != nil && r.SecondsLeft != nil && *r.SecondsLeft == 0 {
		parts = append(parts, "age may take undelivered records at any time")
	} else if r != nil && r.SecondsLeft != nil {
		parts = append(parts, "at least "+spellSeconds(r.SecondsLeft)+" before age takes undelivered records")
	}
	if r != nil && r.BySize {
		parts = append(parts, "the topic's size limit may take them at any time")
	}
	return strings.Join(parts, "; ")
}

func printStatus(out io.Writer, s hub.Status) error {
	table := newTable(out)
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(table, "%s\t%s\n", label, oneLine(text))
		}
	}
	line("name", s.Name)
	line("owner", s.Owner)
	line("state", string(s.State))
	if s.Live != nil {
		line("stage", spellStage(s.Live))
		for _, log := range s.Live.Logs {
			line("source's log", spellLog(log))
		}
	}
	line("since", spellTime(s.Since))
	line("cause", s.Cause)
	if s.LastError.Cause != "" && s.LastError.Cause != s.Cause {
		line("last error", spellTime(s.LastError.Time)+": "+s.LastError.Cause)
	}
	line("topic", s.Topic)
	line("sink", s.Sink)
	if s.Job != nil {
		describeJob(s.Job, line)
	} else {
		line("subscription", s.SubscriptionID)
	}
	if s.Stale {
		line("figures of", spellTime(s.MeasuredAt))
	}
	if s.Job == nil {
		line("lag", figure(s, s.Lag))
	}
	if s.Lag > 0 && s.LagSeconds != nil {
		line("behind by", spellSeconds(s.LagSeconds))
	}
	line("done up to", spellTime(s.DoneTime))
	line("next flush", spellTime(s.NextFlush))
	line("retention", spellRetention(s.Retention))
	line("dead letters", figure(s, s.Dead))
	if t := s.Totals; s.State != hub.Stopped && s.State != hub.Paused {
		line("since start", fmt.Sprintf("read %d = delivered %d + filtered %d + dead %d + in flight %d", t.Read, t.Delivered, t.Filtered, t.Dead, t.InFlight))
	}
	describeMerges(s.Merge, line)
	for _, note := range s.Notes {
		line("note", note)
	}
	if s.Live != nil {
		printLiveTables(table, s.Live)
	}
	if len(s.Nodes) > 1 {
		fmt.Fprintln(table, "\nNODE\tPARTITIONS\tDELIVERED\tIN FLIGHT\tCAUSE")
		for _, n := range s.Nodes {
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\n", n.Name, len(n.Partitions), n.Totals.Delivered, n.Totals.InFlight, oneLine(n.Cause))
		}
	}
	if len(s.Partitions) > 0 {
		fmt.Fprintln(table, "\nPARTITION\tFIRST\tSYNC POINT\tREAD POINT\tEND\tLAG\tNODE")
	}
	for _, p := range s.Partitions {
		fmt.Fprintf(table, "%d\t%d\t%d\t%d\t%d\t%d\t%s\n", p.Partition, p.First, p.SyncPoint, p.ReadPoint, p.End, p.Lag, p.Node)
	}
	return table.Flush()
}
