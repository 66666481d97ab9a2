package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
)

func recopyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "recopy NAME [TABLE…] [PATH…]", Short: "Have a live connector empty tables at the target and copy them again", Args: cobra.MinimumNArgs(1),
		Long: "Copy the named tables of the source again, while the others' changes go on. With no table, copy them all, which also gets\n" +
			"past a lost log. An argument that has a / or ends in .yaml or .yml is the PATH of a definition.",
	}
	var request hub.RecopyRequest
	command.Flags().BoolVar(&request.Apply, "yes", false, "do not ask")
	command.Flags().BoolVar(&request.KeepRows, "keep-rows", false, "write over the target's rows, and leave those that the source no longer has")
	asJSON := command.Flags().Bool("json", false, "print JSON")
	onConnector(command, func(ctx context.Context, out io.Writer, h api.Client, name string) error {
		plan, err := api.Recopy.Call(ctx, h, name, request)
		if err := printAs(out, plan, err, *asJSON, describeRecopy); err != nil || plan.Applied {
			return err
		} else if err := confirm(ctx, "Copy them again?"); err != nil {
			return err
		}
		request.Apply = true
		_, err = api.Recopy.Call(ctx, h, name, request)
		return err
	})
	withPaths := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		rest := []string{args[0]}
		for _, arg := range args[1:] {
			if strings.ContainsRune(arg, filepath.Separator) || slices.Contains([]string{".yaml", ".yml", "."}, filepath.Ext(arg)) {
				rest = append(rest, arg)
			} else {
				request.Tables = append(request.Tables, arg)
			}
		}
		return withPaths(command, rest)
	}
	return command
}

func describeRecopy(out io.Writer, plan hub.Recopy) error {
	verb := "would be"
	if plan.Applied {
		verb = "will be"
	}
	var text strings.Builder
	if len(plan.Emptied) > 0 {
		fmt.Fprintf(&text, "%s emptied at the target: %s\n", verb, oneLine(strings.Join(plan.Emptied, ", ")))
	}
	fmt.Fprintf(&text, "%s copied from the source: %s\n", verb, oneLine(strings.Join(plan.Tables, ", ")))
	for _, note := range plan.Notes {
		fmt.Fprintln(&text, "note:", note)
	}
	_, err := io.WriteString(out, text.String())
	return err
}
