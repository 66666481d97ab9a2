package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// readDocuments reads files and folders, or standard input for "-". The hub resolves their variables.
func readDocuments(paths []string) (documents []hub.Document, err error) {
	for _, path := range paths {
		if path == "-" {
			text, err := io.ReadAll(os.Stdin)
			if err != nil {
				return nil, err
			}
			documents = append(documents, hub.Document{Text: string(text)})
			continue
		}
		files, err := definition.Files(path)
		for i := 0; i < len(files) && err == nil; i++ {
			var text []byte
			if text, err = os.ReadFile(files[i]); err == nil {
				files[i], err = filepath.Abs(files[i])
			}
			documents = append(documents, hub.Document{File: files[i], Text: string(text)})
		}
		if err != nil {
			return nil, exit{exitUsage, err}
		}
	}
	return documents, nil
}

func applyCommand(use, short string, dryRun bool) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.MinimumNArgs(1)}
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.RunE = addClientFlags(command).onHub(func(ctx context.Context, out io.Writer, h api.Client, paths []string) error {
		documents, err := readDocuments(paths)
		if err != nil {
			return err
		}
		results, err := api.Apply.Call(ctx, h, "", hub.ApplyRequest{Documents: documents, DryRun: dryRun})
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(out, results)
		}
		for _, result := range results {
			switch {
			case !dryRun:
				fmt.Fprintln(out, result.Name, result.Change)
			case result.Change == "unchanged":
				fmt.Fprintln(out, result.Name, "is unchanged")
			default:
				fmt.Fprintf(out, "%s would be %s\n%s", result.Name, result.Change, result.Diff)
			}
			if result.Note != "" {
				fmt.Fprintln(out, "  note:", result.Note)
			}
		}
		return nil
	})
	return command
}

func getCommand() *cobra.Command {
	command := &cobra.Command{Use: "get NAME", Short: "Print a connector's stored definition, with secrets masked", Args: cobra.ExactArgs(1)}
	asJSON := command.Flags().Bool("json", false, "print JSON, with who changed it and when")
	command.RunE = addClientFlags(command).onHub(func(ctx context.Context, out io.Writer, h api.Client, args []string) error {
		stored, err := api.Definition.Call(ctx, h, args[0], api.None{})
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(out, stored)
		}
		_, err = io.WriteString(out, stored.Text)
		return err
	})
	return command
}

func pauseCommand(use, short string, endpoint api.Endpoint[api.None, hub.Status]) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	command.RunE = addClientFlags(command).onHub(func(ctx context.Context, out io.Writer, h api.Client, args []string) error {
		status, err := endpoint.Call(ctx, h, args[0], api.None{})
		if err == nil {
			_, err = fmt.Fprintf(out, "%s is %s, with a lag of %d\n", status.Name, status.State, status.Lag)
		}
		if status.Live != nil {
			for _, note := range status.Notes {
				fmt.Fprintln(out, "  note:", oneLine(note))
			}
		}
		return err
	})
	return command
}

func deleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "delete NAME [PATH…]", Short: "Stop a connector and remove its definition; its progress is kept", Args: cobra.MinimumNArgs(1),
		Long: "Stop a connector and remove its definition. Its progress is kept, unless it follows a change log: then its slot and\n" +
			"publication, its topic and its progress all go. PATH gives the definition of one that only `run` has used.",
	}
	var request hub.DeleteRequest
	command.Flags().BoolVar(&request.Purge, "purge", false, "also forget its progress")
	command.Flags().BoolVar(&request.Force, "force", false, "delete a live connector even if its slot cannot be dropped, and print the statements that do it")
	yes := command.Flags().Bool("yes", false, "do not ask")
	onConnector(command, func(ctx context.Context, out io.Writer, h api.Client, name string) error {
		if !*yes && (request.Purge || atTerminal() && isLive(ctx, h, name)) {
			if err := confirm(ctx, "Delete "+name+" and forget its progress?"); err != nil {
				return err
			}
		}
		deleted, err := api.Delete.Call(ctx, h, name, request)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "deleted %s; %s\n", name, deleted.Note)
		for _, left := range deleted.Left {
			fmt.Fprintln(os.Stderr, "warning:", left)
		}
		return err
	})
	return command
}

func isLive(ctx context.Context, h api.Client, name string) bool {
	status, err := api.Status.Call(ctx, h, name, api.None{})
	return err == nil && status.Live != nil
}
