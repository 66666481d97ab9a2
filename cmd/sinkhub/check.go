package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/datadir"
	"github.com/sinkhub/sinkhub/subscription"
)

func checkCommand() *cobra.Command {
	command := &cobra.Command{Use: "check PATH…", Short: "Validate definitions and reach their sources and targets; write nothing", Args: cobra.MinimumNArgs(1)}
	files, client := addTimedDefinitionFlags(command), addClientFlags(command)
	asJSON := command.Flags().Bool("json", false, "print JSON, with the source's fields, the target's columns and every previewed row")
	command.RunE = runs(func(ctx context.Context, out io.Writer, paths []string) error {
		definitions, err := files.load(paths, false)
		if err != nil {
			return err
		}
		var cluster *subscription.Cluster
		if client.hub != "" || len(client.brokers) > 0 || client.dataDir != "" || datadir.InUse(client.dir()) {
			var release func()
			if cluster, release, err = client.cluster(ctx, false); err != nil {
				return err
			}
			defer release()
		}
		reports := hub.Check(ctx, cluster, definitions, logger)
		if err := printAs(out, reports, nil, *asJSON, printReports); err != nil {
			return err
		}
		return endOfCheck(reports)
	})
	return command
}

func printReports(out io.Writer, reports []hub.Report) error {
	buffered := bufio.NewWriter(out)
	for _, report := range reports {
		fmt.Fprintln(buffered, report.Name)
		for _, finding := range report.Findings {
			fmt.Fprintf(buffered, "  %-4s  %s\n", finding.Level, oneLine(finding.Text))
			for fix := range strings.Lines(finding.Fix) {
				fmt.Fprintf(buffered, "          %s\n", oneLine(strings.TrimSpace(fix)))
			}
		}
	}
	return buffered.Flush()
}

func endOfCheck(reports []hub.Report) error {
	for _, report := range reports {
		if slices.ContainsFunc(report.Findings, func(f hub.Finding) bool { return f.Level == hub.Failed }) {
			return exit{code: exitFailed}
		}
	}
	return nil
}
