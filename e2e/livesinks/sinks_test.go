package livesinks_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/contract"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/standin/datahub"
	"github.com/sinkhub/sinkhub/e2e/standin/functioncompute"
	"github.com/sinkhub/sinkhub/e2e/standin/maxcompute"
	"github.com/sinkhub/sinkhub/e2e/standin/oss"
	"github.com/sinkhub/sinkhub/e2e/standin/tablestore"
	"github.com/sinkhub/sinkhub/e2e/targets"
)

func TestMain(m *testing.M) { harness.Main(m) }

// mixed is a target that takes every table as JSON objects. Like a consumer, it drops repeats by their origin.
func mixed(settings string, texts func() map[string]string) contract.LiveTarget {
	return contract.LiveTarget{Settings: settings, Read: func(table string) ([]contract.Row, error) {
		rows, err := contract.ReadJSON([]byte(strings.Join(slices.Collect(maps.Values(texts())), "")))
		return contract.OfTable(rows, table), err
	}}
}

func TestFilesInAFolderForEachTable(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	contract.RunLive(t, contract.LiveTarget{
		Settings: fmt.Sprintf("type: file, path: '%s/{table}'", folder),
		Read: func(table string) ([]contract.Row, error) {
			var text []byte
			names, err := filepath.Glob(filepath.Join(folder, table, "*.jsonl"))
			for _, name := range names {
				content, unread := os.ReadFile(name)
				text, err = append(text, content...), cmp.Or(err, unread)
			}
			rows, malformed := contract.ReadJSON(text)
			return rows, cmp.Or(err, malformed)
		},
	})
}

func TestOnePrefixInOSS(t *testing.T) {
	t.Parallel()
	server := oss.Start(t)
	contract.RunLive(t, mixed(targets.OSSSettings(server.Addr), func() map[string]string {
		texts := map[string]string{}
		for key, content := range server.Objects() {
			texts[key] = string(content)
		}
		return texts
	}))
}

func TestOneFunction(t *testing.T) {
	t.Parallel()
	server := functioncompute.Start(t)
	contract.RunLive(t, mixed(targets.FunctionComputeSettings(server.Addr), func() map[string]string {
		texts := map[string]string{}
		for _, record := range server.Records() {
			texts[record.Origin] = cmp.Or(texts[record.Origin], record.Data)
		}
		return texts
	}))
}

func TestOneEndpoint(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"no key": "", "a key": "key: [id]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hook := &targets.Webhook{}
			server := httptest.NewServer(hook)
			t.Cleanup(server.Close)
			contract.RunLive(t, mixed(fmt.Sprintf("type: http, url: %q, %s", server.URL, key), func() map[string]string {
				texts := map[string]string{}
				for _, record := range hook.Records() {
					data := string(record.Data)
					if key != "" {
						data = fmt.Sprintf(`{"_op":%q,"_sequence":%q,%s`, record.Op, record.Version, data[1:])
					}
					texts[record.ID] = cmp.Or(texts[record.ID], data)
				}
				return texts
			}))
		})
	}
}

func TestOneDataHubTopic(t *testing.T) {
	t.Parallel()
	tuple := []string{"id BIGINT", "note STRING", "qty BIGINT", "body STRING", "tag STRING", "city STRING", "who STRING", "_op STRING", "_sequence STRING"}
	for name, fields := range map[string][]string{"BLOB": nil, "TUPLE": tuple} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := datahub.Start(t, 3, "", fields...)
			contract.RunLive(t, mixed(targets.DataHubSettings(server.Addr)+", shard_key: [id]", func() map[string]string {
				texts := map[string]string{}
				for _, record := range server.Records() {
					text, row := record.Values[0], contract.Row{"_table": record.Attributes["sinkhub.table"]}
					for i, field := range fields {
						row[strings.Fields(field)[0]] = record.Values[i]
					}
					if spelled, _ := json.Marshal(row); fields != nil {
						text = string(spelled)
					}
					texts[record.Attributes["sinkhub.origin"]] = text
				}
				return texts
			}))
		})
	}
}

func TestTablestore(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"update", "put"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			server := tablestore.Start(t)
			contract.RunLive(t, contract.LiveTarget{
				Settings: strings.Replace(targets.TablestoreSettings(server.Addr), "table: "+targets.TablestoreTable, "mode: "+mode, 1),
				Read: func(table string) (rows []contract.Row, _ error) {
					for _, stored := range server.Rows(table) {
						row := contract.Row{}
						for name, value := range stored {
							row[name] = value.String()
						}
						rows = append(rows, row)
					}
					return rows, nil
				},
			})
		})
	}
}

// currentRows is the query in docs/changes.md.
const currentRows = `SELECT * FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY _sequence DESC) AS _newest FROM orders
  WHERE _sequence > (SELECT COALESCE(MAX(_sequence), '') FROM orders WHERE _op = 'truncate')
) AS changes WHERE _newest = 1 AND _op <> 'delete';`

func TestMaxComputeAppending(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "changes.md"))
	harness.Must(t, err)
	harness.Contains(t, string(manual), currentRows)
	server := maxcompute.Start(t)
	contract.RunLive(t, contract.LiveTarget{Settings: maxcompute.Settings(server.Addr), Read: func(table string) ([]contract.Row, error) {
		columns, rows, err := server.Query(strings.ReplaceAll(currentRows, "orders", table))
		return contract.Zip(columns, rows), err
	}})
}

func TestWhatCannotHoldAChangeIsRefused(t *testing.T) {
	t.Parallel()
	for setting, cause := range map[string]string{"format: raw": "use jsonl, csv or parquet", "write_mode: truncate": "is for a job", "format: text": "cannot hold a change stream"} {
		l := contract.NewLive(t, contract.LiveTarget{Settings: "type: file, path: out, " + setting})
		harness.Contains(t, l.Sinkhub("check", l.Define()).Exits(1).Output(), cause)
	}
}

func TestCSVFilesHoldOneTableEach(t *testing.T) {
	t.Parallel()
	l := contract.NewLive(t, contract.LiveTarget{Settings: "type: file, path: out, format: csv"})
	l.Run(nil, l.Define())
	l.From.Exec(t, "UPDATE orders SET qty = 0 WHERE id = 1; UPDATE users SET city = 'Rome' WHERE id = 1")
	l.Run(nil, "shop.yaml")
	names, err := filepath.Glob(l.Path("out/*.csv"))
	harness.Must(t, err)
	headers := map[string]bool{}
	for _, name := range names {
		content, err := os.ReadFile(name)
		harness.Must(t, err)
		headers[strings.SplitN(string(content), "\n", 2)[0]] = true
	}
	const own = ",_op,_sequence,_table,_incarnation,_partition,_offset,_row"
	harness.Equal(t, "headers", slices.Sorted(maps.Keys(headers)), []string{"id,city" + own, "id,note,qty,body" + own})
}

func TestStdoutPrintsWhatEachRowDid(t *testing.T) {
	t.Parallel()
	l := contract.NewLive(t, contract.LiveTarget{Settings: "type: stdout"})
	harness.Contains(t, l.Sinkhub("run", l.Define()).Exits(0).Stdout, "2\t杭州\tinsert\t2", ".public.users\n", "200\tn200\t200\tnull\tinsert\t2")
	l.From.Exec(t, "DELETE FROM users WHERE id = 2; TRUNCATE orders")
	harness.Contains(t, l.Sinkhub("run", "shop.yaml").Exits(0).Stdout, "2\tdelete\t2", "\ntruncate\t2", ".public.orders\n")
}
