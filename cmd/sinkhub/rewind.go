package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
)

func rewindCommand() *cobra.Command {
	command := &cobra.Command{Use: "rewind NAME [PATH…] --to PLACE", Short: "Move a connector's subscription", Args: cobra.MinimumNArgs(1)}
	to := command.Flags().String("to", "", "earliest, latest, a time, an offset, or sync-point: where it last stood, or the nearest record left")
	partition := command.Flags().Int("partition", 0, "move only this partition; an offset needs it")
	_ = command.MarkFlagRequired("to")
	return moving(command, func(ctx context.Context, h api.Client, name string, apply bool) (hub.Rewind, error) {
		request := hub.RewindRequest{To: *to, Apply: apply}
		if command.Flags().Changed("partition") {
			request.Partition = partition
		}
		return api.Rewind.Call(ctx, h, name, request)
	})
}

func skipCommand() *cobra.Command {
	command := &cobra.Command{Use: "skip NAME [PATH…]", Short: "Give up the records that retention removed, and go on", Args: cobra.MinimumNArgs(1)}
	return moving(command, func(ctx context.Context, h api.Client, name string, apply bool) (hub.Rewind, error) {
		return api.Skip.Call(ctx, h, name, hub.SkipRequest{Apply: apply})
	})
}

// moving makes a command show a move's plan, ask, and make it.
func moving(command *cobra.Command, call func(ctx context.Context, h api.Client, name string, apply bool) (hub.Rewind, error)) *cobra.Command {
	yes := command.Flags().Bool("yes", false, "do not ask")
	asJSON := command.Flags().Bool("json", false, "print JSON")
	onConnector(command, func(ctx context.Context, out io.Writer, h api.Client, name string) error {
		move, err := call(ctx, h, name, *yes)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(out, move)
		} else {
			err = describeMove(out, move)
		}
		if err != nil || move.Applied {
			return err
		}
		if err := confirm(ctx, "Move "+name+"?"); err != nil {
			return err
		}
		_, err = call(ctx, h, name, true)
		return err
	})
	return command
}

func describeMove(out io.Writer, move hub.Rewind) error {
	if len(move.From) == 0 { // a source of splits names what it has lost
		_, err := fmt.Fprintln(out, move.Effect)
		return err
	}
	table := newTable(out)
	fmt.Fprintln(table, "PARTITION\tFROM\tTO")
	for partition, from := range move.From {
		fmt.Fprintf(table, "%d\t%d\t%d\n", partition, from, move.To[partition])
	}
	fmt.Fprintf(table, "%d records are delivered again, and %d are never delivered.\n", move.Repeated, move.Skipped)
	if move.Effect != "" {
		fmt.Fprintln(table, move.Effect)
	}
	return table.Flush()
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// confirm asks at a terminal. A script must say --yes.
func confirm(ctx context.Context, question string) error {
	if !atTerminal() {
		return misuse("nothing was changed; pass --yes to go ahead")
	}
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
