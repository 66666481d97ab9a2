package campaign

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	_ "modernc.org/sqlite"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
	"github.com/sinkhub/sinkhub/e2e/contract"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/e2e/standin/functioncompute"
	"github.com/sinkhub/sinkhub/e2e/standin/maxcompute"
	"github.com/sinkhub/sinkhub/e2e/standin/tablestore"
	"github.com/sinkhub/sinkhub/e2e/targets"
)

// target is where one connector writes. Of contract.Target it has Addr, Settings and Read.
type target struct {
	contract.Target
	// keyed targets hold a row for each key. The others append, and get no deletes.
	keyed bool
	// forgets says that a deleted row leaves nothing by which to refuse a late write, as the sink's page warns.
	// Such a target gets deletes only with -all-deletes.
	forgets bool
	// write matches a request that carries rows, and commit the one that makes them count.
	write, commit harness.Match
	// throttle has the service refuse the next writes as too many. If it is nil, the proxy answers with busy, if any.
	throttle func(times int)
	busy     string
}

// sinks has every kind, by the name of its connector.
var sinks = []struct {
	name  string
	setUp func(*campaign) target
}{
	{"mysql", func(c *campaign) target { return c.keyedTable("mysql", false) }},
	{"analyticdb", func(c *campaign) target { return c.keyedTable("analyticdb", true) }},
	{"postgres", func(c *campaign) target { return c.keyedTable("postgres", false) }},
	{"hologres", func(c *campaign) target { return c.keyedTable("hologres", true) }},
	{"sqlite", (*campaign).sqlite},
	{"baselog-postgres", func(c *campaign) target { return c.table("postgres", baseLog) }},
	{"baselog-maxcompute", func(c *campaign) target { return c.maxCompute(true, baseLog) }},
	{"elasticsearch", (*campaign).elasticsearch},
	{"tablestore", func(c *campaign) target { return c.tablestore("remove") }},
	{"tablestore-mark", func(c *campaign) target { return c.tablestore("mark") }},
	{"maxcompute", func(c *campaign) target { return c.maxCompute(false, "create: true") }},
	{"oss", (*campaign).oss},
	{"s3", (*campaign).s3},
	{"file", (*campaign).file},
	{"function-compute", (*campaign).functionCompute},
	{"http", (*campaign).http},
	{"topic", (*campaign).topic},
}

const (
	keyed   = "create: true, key: [id]"
	baseLog = `mode: base-log, key: [id], merge: {schedule: "@every 7s", keep: 2m}`
)

var columns = "columns: {id: bigint, v: bigint, " + strings.Join(history.Columns()[2:], ": text, ") + ": text}"

func matching(pattern string) harness.Match { return regexp.MustCompile(pattern).Match }

// overHTTP completes a target whose writes are single requests.
func overHTTP(t target, request string) target {
	t.write, t.commit = matching(request), matching(request)
	return t
}

func refusal(status int, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d %s\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", status, http.StatusText(status), len(body), body)
}

type startSQL func(servers.T, ...string) *servers.SQLServer

func (c *campaign) keyedTable(sinkType string, versioned bool) target {
	settings := keyed
	if versioned {
		settings += ", version: v"
	}
	t := c.table(sinkType, settings)
	t.forgets = versioned
	return t
}

// newDatabase is on the one server that the targets of a family share.
func (c *campaign) newDatabase(sinkType string) *servers.Database {
	family, start := "MariaDB", startSQL(servers.StartMariaDB)
	if sinkType == "postgres" || sinkType == "hologres" {
		family, start = "PostgreSQL", servers.StartPostgreSQL
	}
	if c.databases[family] == nil {
		c.databases[family] = &database{SQLServer: start(c)}
		c.Cleanup(c.databases[family].Close)
	}
	return c.databases[family].NewDatabase(c)
}

func (c *campaign) table(sinkType, settings string) target {
	db := c.newDatabase(sinkType)
	t := target{keyed: true, write: matching(history.TokenStart), commit: matching(`(?i)commit\b`), Target: contract.Target{
		Addr: db.Server.Addr,
		Settings: func(addr string) string {
			return fmt.Sprintf("type: %s, url: %q, table: t, %s, %s", sinkType, db.URLVia(addr), settings, columns)
		},
		Read: func() ([]contract.Row, error) { return contract.ReadSQL(db.DB, "SELECT * FROM t") },
	}}
	if sinkType == "analyticdb" || sinkType == "hologres" { // each statement commits by itself
		t.commit = t.write
	}
	return t
}

func (c *campaign) sqlite() target {
	path := filepath.Join(c.TempDir(), "campaign.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	harness.Must(c, err)
	c.Cleanup(func() { db.Close() })
	return target{keyed: true, Target: contract.Target{
		Settings: func(string) string {
			return fmt.Sprintf("type: sqlite, path: %q, table: t, %s, %s", path, keyed, columns)
		},
		Read: func() ([]contract.Row, error) { return contract.ReadSQL(db, "SELECT * FROM t") },
	}}
}

func (c *campaign) maxCompute(keyed bool, settings string) target {
	server := maxcompute.Start(c)
	return target{
		keyed: keyed, write: matching(`^PUT .*blockid=`), commit: matching(`^POST .*uploadid=`),
		throttle: func(times int) {
			server.Fail(maxcompute.OpenUpload, times, maxcompute.Fault{Status: http.StatusTooManyRequests, Code: "FlowExceeded", Message: "too many"})
		},
		Target: contract.Target{
			Addr: server.Addr,
			Settings: func(addr string) string {
				return fmt.Sprintf("%s, table: t, %s, %s", maxcompute.Settings(addr), settings, columns)
			},
			Read: func() ([]contract.Row, error) {
				names, table, err := server.Query("SELECT * FROM t;")
				return contract.Zip(names, table), err
			},
		},
	}
}

func (c *campaign) elasticsearch() target {
	return overHTTP(target{
		keyed: true, Target: targets.Elasticsearch(true).Setup(c.T, nil),
		busy: refusal(http.StatusTooManyRequests, `{"error":{"type":"rejected_execution_exception","reason":"the queue is full"},"status":429}`),
	}, `^POST \S*/_bulk`)
}

func (c *campaign) tablestore(deletes string) target {
	server := tablestore.Start(c)
	t := target{keyed: true, forgets: deletes == "remove", Target: targets.TablestoreTarget(server), throttle: func(times int) {
		server.FailRows(func(tablestore.Row) string {
			if times--; times < 0 {
				return ""
			}
			return "OTSServerBusy"
		})
	}}
	t.Settings = func(addr string) string {
		return fmt.Sprintf("%s, deletes: %s, %s, %s", targets.TablestoreSettings(addr), deletes, keyed, columns)
	}
	all := t.Read
	t.Read = func() ([]contract.Row, error) {
		rows, err := all()
		return slices.DeleteFunc(rows, func(row contract.Row) bool { return row["_sinkhub_deleted"] == "true" }), err
	}
	return overHTTP(t, `^POST /BatchWriteRow`)
}

var slowDown = refusal(http.StatusServiceUnavailable, `<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>`)

func (c *campaign) oss() target {
	return overHTTP(target{Target: targets.OSS().Setup(c.T, nil), busy: slowDown}, `^PUT /`)
}

// s3 fetches an object again only if its ETag has changed, since a long run makes thousands.
func (c *campaign) s3() target {
	server, prefix, byETag := servers.SeaweedFS(c), targets.SearchIndexName()+"/", map[string][]byte{}
	list := func() (map[string][]byte, error) {
		ctx, objects := context.Background(), map[string][]byte{}
		for listed := range server.Client.ListObjectsIter(ctx, servers.S3Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if listed.Err != nil {
				return nil, listed.Err
			}
			if byETag[listed.ETag] == nil {
				body, err := server.Client.GetObject(ctx, servers.S3Bucket, listed.Key, minio.GetObjectOptions{})
				if err != nil {
					return nil, err
				}
				content, err := io.ReadAll(body)
				if err := errors.Join(err, body.Close()); err != nil {
					return nil, err
				}
				byETag[listed.ETag] = content
			}
			objects[listed.Key] = byETag[listed.ETag]
		}
		return objects, nil
	}
	settings := func(addr string) string { return targets.S3Settings(addr, prefix) }
	return overHTTP(target{Target: targets.ObjectTarget(server.Addr, settings, list), busy: slowDown}, `^PUT /`)
}

func (c *campaign) file() target {
	folder := filepath.Join(c.newDisk(&c.fileDisk), "out")
	settings := func(string) string { return fmt.Sprintf("type: file, path: %q", folder) }
	return target{Target: targets.ObjectTarget("", settings, func() (map[string][]byte, error) {
		paths, err := filepath.Glob(filepath.Join(folder, "*.jsonl"))
		files := map[string][]byte{}
		for _, path := range paths {
			content, unreadable := os.ReadFile(path)
			files[path], err = content, errors.Join(err, unreadable)
		}
		return files, err
	})}
}

func (c *campaign) functionCompute() target {
	server := functioncompute.Start(c)
	return overHTTP(target{Target: targets.FunctionComputeTarget(server, ""), throttle: func(times int) {
		for range times {
			server.Inject(functioncompute.Fault{Status: http.StatusTooManyRequests, Code: "ResourceThrottled"})
		}
	}}, `^POST /`)
}

func (c *campaign) http() target {
	return overHTTP(target{Target: targets.HTTP(false).Setup(c.T, nil), busy: refusal(http.StatusTooManyRequests, "")}, `^POST /`)
}

func (c *campaign) topic() target {
	return target{Target: targets.TopicTarget(c.brokers.Broker, "copy")}
}

// rows reads the target, and leaves out the nulls.
func (t *target) rows() ([]history.Row, error) {
	read, err := t.Read()
	rows := make([]history.Row, len(read))
	for i, row := range read {
		maps.DeleteFunc(row, func(_, value string) bool { return value == harness.Null })
		rows[i] = history.Row(row)
	}
	return rows, err
}
