package main

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/hub/api"
	"github.com/sinkhub/sinkhub/hub/definition"
)

func TestGeneratedPagesAreCurrent(t *testing.T) {
	schema, err := definition.Schema(catalog)
	if err != nil {
		t.Fatal(err)
	}
	openAPI, err := api.OpenAPI()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string][]byte{"openapi.json": openAPI, "definition.schema.json": schema, "settings.md": definition.Reference(catalog)} {
		if got, err := os.ReadFile("../../docs/" + name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("docs/%s is out of date; run `go generate ./cmd/sinkhub` (%v)", name, err)
		}
	}
}

// Every YAML block in the manual that starts with a name is a whole definition.
func TestDefinitionsInTheManualLoad(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	nested, _ := filepath.Glob("../../docs/*/*.md")
	urls := map[string]string{"SRC": "mysql://app@a/shop", "EAST": "mysql://app@a/shop", "DST": "postgres://app@b/shop", "WEST": "postgres://app@b/shop"}
	loader := definition.Loader{Catalog: catalog, Variables: func(name string) (string, bool) { return cmp.Or(urls[name], "example"), true }}
	checked := 0
	for _, page := range append(append(pages, nested...), "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(name:.*?)```").FindAllSubmatch(text, -1) {
			if _, err := loader.Parse(strings.TrimPrefix(page, "../../"), block[1]); err != nil {
				t.Error(err)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Fatal("no definitions were found")
	}
}
