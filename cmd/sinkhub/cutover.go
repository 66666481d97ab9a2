package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
)

func cutoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "cutover NAME [PATH…]", Short: "Say whether an application can be switched to a live connector's target", Args: cobra.MinimumNArgs(1),
		Long: "Stop the application's writes first. This waits until the target has caught up, copies again what is not followed, compares\n" +
			"every row, and sets the target's sequences and auto-increment counters. Exits 0 if it is safe to switch, and 1 if not.",
	}
	timeout := command.Flags().Duration("timeout", hub.DefaultCutoverTime, "how long it may take")
	asJSON := command.Flags().Bool("json", false, "print JSON")
	onConnector(command, func(ctx context.Context, out io.Writer, h api.Client, name string) error {
		report, err := api.Cutover.Call(ctx, h, name, hub.CutoverRequest{Timeout: timeout.String()})
		err = printAs(out, report, err, *asJSON, func(out io.Writer, report hub.Cutover) error {
			_, err := io.WriteString(out, describeCutover(name, &report))
			return err
		})
		if err == nil && !report.Safe {
			return exit{code: exitFailed}
		}
		return err
	})
	return command
}

func describeCutover(name string, r *hub.Cutover) string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintln(&text, oneLine(fmt.Sprintf(format, args...))) }
	if r.CaughtUp {
		line("the target has caught up with the source")
	}
	if len(r.Recopied) > 0 {
		line("copied again, as they are not followed: %s", strings.Join(r.Recopied, ", "))
	}
	if r.Verified != nil {
		text.WriteString(describeVerified(name, r.Verified, false))
	}
	for _, counter := range r.Counters {
		if counter.Made {
			line("%s.%s has a new counter, which gives %s next", counter.Table, counter.Column, counter.Next)
		} else {
			line("the counter of %s.%s gives %s next", counter.Table, counter.Column, counter.Next)
		}
	}
	if len(r.Lacking) > 0 {
		text.WriteString("\n-- The source has these and the target does not. Add those that the application needs:\n")
		for _, lack := range r.Lacking {
			if line("-- %s: %s", lack.Table, lack.What); lack.Statement != "" {
				line("%s", lack.Statement)
			}
		}
	}
	if text.Len() > 0 {
		text.WriteByte('\n')
	}
	if r.Safe {
		line("%s: it is safe to switch. Afterwards, `sinkhub delete %[1]s` stops following the source.", name)
		return text.String()
	}
	line("%s: it is NOT safe to switch:", name)
	for _, reason := range r.Reasons {
		line("  - %s", reason)
	}
	return text.String()
}
