package object

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// Settings are those that every sink of objects embeds.
type Settings struct {
	Format      string        `yaml:"format" default:"jsonl" enum:"jsonl,csv,text,parquet,raw" help:"JSON Lines, CSV with a header, cells with no quotes or origin, Parquet, or each record's own bytes."`
	Compression string        `yaml:"compression" enum:"none,gzip,zstd,bzip2" help:"By default none, and Snappy for Parquet, which compresses inside the file."`
	Delimiter   string        `yaml:"delimiter" help:"What follows each record in format raw, by default a line feed. Between the cells of text or bare CSV, by default a comma."`
	Folders     string        `yaml:"folders" help:"Folders by each record's time, from %Y, %m, %d, %H and %M, such as dt=%Y-%m-%d/hour=%H."`
	FolderRange time.Duration `yaml:"folder_range" default:"1m" help:"The folders' time is rounded down to this many whole minutes since midnight, such as 15m."`
	TimeZone    mapping.Zone  `yaml:"time_zone" default:"UTC" help:"The zone of the folders' times, such as Asia/Shanghai or +08:00."`
	Bare        bool          `yaml:"bare" help:"Write only the data: CSV with no header or origin columns, or raw records with nothing between them. dedup and verify cannot read such objects."`
	Plain
	FileName   string `yaml:"file_name" help:"Name each file NAME__UUID, with no extension, as DataX does. dedup and verify cannot read such files."`
	FileSuffix string `yaml:"file_suffix" help:"What follows the UUID of file_name, such as .csv."`
	WriteMode  string `yaml:"write_mode" default:"append" enum:"append,truncate,non_conflict" help:"What a job's run does about files that start with file_name, or else this connector's own: keeps them, deletes them first, or fails."`
}

// These limits keep a whole key within OSS's 1,023 bytes.
const (
	maxPrefix     = 300
	maxSubfolders = 200
)

// Validate checks the settings against each other.
func (s *Settings) Validate() error {
	folders := s.timeFolder(0)
	switch {
	case s.Delimiter != "" && s.Format != "raw" && !s.plain():
		return errors.New("delimiter is only for format raw, format text, or csv with bare: true")
	case s.Bare && !s.plain() && (s.Format != "raw" || s.Delimiter != ""):
		return errors.New("bare is for format csv, or format raw with no delimiter")
	case s.Format == "parquet" && s.Compression == "bzip2":
		return errors.New("format parquet has no bzip2; use gzip or zstd")
	case s.FileSuffix != "" && s.FileName == "":
		return errors.New("file_suffix needs file_name")
	case strings.Contains(s.FileName+s.FileSuffix, "/"):
		return errors.New("file_name and file_suffix cannot hold a /; folders go in the path or prefix")
	case s.FolderRange%time.Minute != 0 || 24*time.Hour%max(s.FolderRange, time.Minute) != 0:
		return errors.New("folder_range must be whole minutes that divide a day, such as 15m or 2h")
	case len(s.Delimiter) > 16:
		return errors.New("delimiter is longer than 16 bytes")
	case strings.Contains(folders, "%"):
		return fmt.Errorf("folders %q may use only %%Y, %%m, %%d, %%H and %%M", s.Folders)
	}
	return cmp.Or(checkFolder("folders", folders, maxSubfolders), checkFolder("file_name", s.FileName+s.FileSuffix, maxSubfolders), s.checkPlain())
}

// MixesTables implements connectors.Mixer.
func (*Settings) MixesTables() {}

// suitsLive says why a database's log cannot be written so.
func (s *Settings) suitsLive() error {
	switch {
	case s.Format == "raw":
		return errors.New("format raw keeps a message's own bytes, and a database's changes have none; use jsonl, csv or parquet")
	case s.Script() != "":
		return fmt.Errorf("%s is for a job; with a live source it would meet the connector's own files at each copy", s.Script())
	}
	return nil
}

// plain reports whether objects are lines of cells with no origin.
func (s *Settings) plain() bool { return s.Format == "text" || s.Format == "csv" && s.Bare }

// traceable reports whether objects say which record each row came from.
func (s *Settings) traceable() bool { return !s.Bare && !s.plain() && s.FileName == "" }

// CheckPrefix says why a bucket's prefix cannot be used.
func CheckPrefix(prefix string) error { return checkFolder("prefix", prefix, maxPrefix) }

// checkFolder passes only a path that stays below the folder that it is joined to.
func checkFolder(what, path string, limit int) error {
	if path == "" {
		return nil
	} else if len(path) > limit {
		return fmt.Errorf("%s %s is longer than %d bytes", what, connectors.Quote(path), limit)
	}
	for part := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		if part == "" || part == "." || part == ".." || !utf8.ValidString(part) ||
			strings.ContainsFunc(part, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
			return fmt.Errorf("%s %s must be folder names joined by /, with no leading /, no . or .., and no backslash or control character",
				what, connectors.Quote(path))
		}
	}
	return nil
}

func asFolder(path string) string {
	if path == "" {
		return ""
	}
	return strings.TrimSuffix(path, "/") + "/"
}

func (s *Settings) timeFolder(unixMilli int64) string {
	at := time.UnixMilli(unixMilli).In(cmp.Or(s.TimeZone.Location, time.UTC))
	// As a wall clock, which no change of offset can make invalid.
	minute := at.Hour()*60 + at.Minute()
	at = time.Date(at.Year(), at.Month(), at.Day(), 0, minute-minute%max(int(s.FolderRange/time.Minute), 1), 0, 0, time.UTC)
	return asFolder(strings.NewReplacer(
		"%Y", at.Format("2006"), "%m", at.Format("01"), "%d", at.Format("02"), "%H", at.Format("15"), "%M", at.Format("04"),
	).Replace(s.Folders))
}

// encoding picks the codec, and the compression around it.
func (s *Settings) encoding(env connectors.Env) (codec, compression) {
	around := map[string]compression{"gzip": gzipped, "zstd": zstded, "bzip2": bzipped}[s.Compression]
	if s.plain() {
		return newPlainCodec(s, env), around
	}
	switch s.Format {
	case "csv":
		return csvCodec{declared: env.Columns}, around
	case "raw":
		if s.Bare {
			return joinedCodec{}, around
		}
		return rawCodec{cmp.Or(s.Delimiter, "\n")}, around
	case "parquet":
		inside := map[string]compress.Codec{"": &parquet.Snappy, "none": &parquet.Uncompressed, "gzip": &parquet.Gzip, "zstd": &parquet.Zstd}
		return parquetCodec{env.Columns, inside[s.Compression]}, ""
	}
	return jsonLines{}, around
}
