// Command sinkhub delivers topics to databases and files, at least once and with exact values.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // zones must not depend on the host

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitDeadLetters = 3
)

// exit ends the process with a code. Its error is nil if all has been said.
type exit struct {
	code int
	err  error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

func misuse(format string, args ...any) error { return exit{exitUsage, fmt.Errorf(format, args...)} }

func main() {
	// The first signal asks for a flush. Undoing the handler lets a second one kill the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	stopProfile := startProfile()
	command, err := rootCommand().ExecuteContextC(ctx)
	stopProfile()
	if err == nil {
		return
	}
	ending, ran := errors.AsType[exit](err)
	if !ran {
		ending = exit{exitUsage, fmt.Errorf("%w\nSee `%s --help`", err, command.CommandPath())}
	}
	if ending.err != nil {
		fmt.Fprintln(os.Stderr, "sinkhub:", ending.err)
	}
	os.Exit(ending.code)
}

// runs marks a command's errors as its own. Any other comes from parsing the command line.
func runs(run func(ctx context.Context, out io.Writer, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := run(command.Context(), command.OutOrStdout(), args)
		if _, coded := errors.AsType[exit](err); coded || err == nil {
			return err
		}
		if errors.Is(err, hub.ErrBadRequest) {
			return exit{exitUsage, err}
		}
		return exit{exitFailed, err}
	}
}

// parent makes a command that only groups others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		return errors.New("a subcommand is needed")
	}}
	command.AddCommand(children...)
	return command
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "sinkhub", Short: "Deliver topics to databases and files, at least once and with exact values",
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(applyCommand("apply PATH…", "Create or change connectors in the hub", false),
		applyCommand("diff PATH…", "Show what apply would change", true), getCommand(), deleteCommand(),
		pauseCommand("pause NAME", "Flush, commit and stop reading", api.Pause), pauseCommand("resume NAME", "Go on from the sync point", api.Resume))
	root.AddCommand(deadCommand(), skipCommand())
	root.AddCommand(userCommand(), secretCommand())
	root.AddCommand(verifyCommand(), recopyCommand(), cutoverCommand())
	root.AddCommand(runsCommand(), startCommand(), backfillCommand(), cancelCommand())
	root.AddCommand(initCommand(), dataxCommand())
	root.AddCommand(moveCommand(), restoreCommand(), readyCommand())
	root.AddCommand(serveCommand(), runCommand(), checkCommand(), statusCommand(), rewindCommand(), dedupCommand(), mergeCommand(), whitelistCommand(),
		produceCommand(), tailCommand(), topicCommand(), schemaCommand(), &cobra.Command{
			Use: "version", Short: "Print the version", Args: cobra.NoArgs,
			RunE: runs(func(_ context.Context, out io.Writer, _ []string) error {
				_, err := fmt.Fprintf(out, "sinkhub %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
				return err
			}),
		})
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func schemaCommand() *cobra.Command {
	command := &cobra.Command{Use: "schema", Short: "Print the JSON Schema of a definition", Args: cobra.NoArgs}
	markdown := command.Flags().Bool("markdown", false, "print the settings reference instead")
	openAPI := command.Flags().Bool("openapi", false, "print the API's OpenAPI document instead")
	command.RunE = runs(func(_ context.Context, out io.Writer, _ []string) error {
		text, err := definition.Schema(catalog)
		if *markdown {
			text = definition.Reference(catalog)
		} else if *openAPI {
			text, err = api.OpenAPI()
		}
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	})
	return command
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
