package bulk

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rendergate/rendergate/internal/domain"
)

func TestManifests(t *testing.T) {
	dir := t.TempDir()
	read := func(text string) ([]Task, error) {
		if err := os.WriteFile(filepath.Join(dir, "list.csv"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return readManifest(filepath.Join(dir, "list.csv"), func(warning string) { t.Errorf("%q: %s", text, warning) })
	}
	want := []Task{{Model: "s3://b/x/chair.glb", Name: "0012"}, {Model: "https://a.example/t%C3%A9.zip?s=1", Name: "té"}, {Model: dir + "/in/lamp.glb", Name: "lamp"}}
	for _, text := range []string{
		"model,name\ns3://b/x/chair.glb,0012\nhttps://a.example/t%C3%A9.zip?s=1,\nin/lamp.glb\n",
		"\ufeffSpring range;;\r\n\r\nName;Price;URL\r\n0012;1,5;s3://b/x/chair.glb\r\n;;\r\n;2;\"https://a.example/t%C3%A9.zip?s=1\"\r\n;;in\\lamp.glb",
		`{"model":"s3://b/x/chair.glb","name":"0012"}` + "\n\n" + `{"source":"https://a.example/t%C3%A9.zip?s=1","name":null}` + "\n" + `{"path":"in/lamp.glb","sku":7}`,
	} {
		if got, err := read(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"a.glb\n": "no row names the column model", "model,name\n,x": "line 2: it names no model", "model,width\na.glb,5": "width cannot be set", "{\"model\":": "line 1: it must be one JSON object",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNoFurtherOptionMakesItsColumnAnError(t *testing.T) {
	refused := []string{"output", "views", "width", "height", "format", "azimuth", "elevation", "background", "camera"}
	file := filepath.Join(t.TempDir(), "list.csv")
	for i, option := range domain.AllOptions {
		if slices.Contains(modelColumns, option.Name) {
			continue
		}
		for _, text := range []string{
			"model," + strings.ToUpper(option.Name) + "\na.glb,1\nb.glb,2\n",
			fmt.Sprintf("{\"model\":\"a.glb\",%[1]q:1}\n{\"model\":\"b.glb\",%[1]q:2}", option.Name),
		} {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			var warnings []string
			tasks, _, err := Plan(t.Context(), file, func(warning string) { warnings = append(warnings, warning) })
			switch {
			case slices.Contains(refused, option.Name):
				if err == nil || !strings.Contains(err.Error(), option.Name+" cannot be set") {
					t.Errorf("%q: got %v, want a refusal", text, err)
				}
			case err != nil || len(tasks) != 2:
				t.Errorf("%q: got %d tasks and %v", text, len(tasks), err)
			case i < len(domain.PictureOptions):
				if len(warnings) != 1 || !strings.Contains(warnings[0], option.Name+" is ignored") {
					t.Errorf("%q: got %q, want one warning", text, warnings)
				}
			case len(warnings) > 0:
				t.Errorf("%q: warned of a column that is no picture option: %q", text, warnings)
			}
		}
	}
}

// planText plans a manifest of this name, in a folder that also has a model called totals.
func planText(t *testing.T, name, text string) (tasks []Task, warnings string, err error) {
	dir := t.TempDir()
	for file, data := range map[string]string{name: text, "totals": "glTF"} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tasks, _, err = Plan(t.Context(), filepath.Join(dir, name), func(warning string) { warnings += warning })
	return tasks, warnings, err
}

func TestARowOfTotalsIsNoModel(t *testing.T) {
	for _, text := range []string{
		"model,price\na.glb,3\nTotal,3\n",
		"sku,model,price\n7,a.glb,3\nTOTAL:,,3\n",
		"sku;model\n7;a.glb\nGrand total;1\n",
		"sku,model\n7,a.glb\n,Sum (1 item)\n",
	} {
		tasks, warnings, err := planText(t, "list.csv", text)
		if err != nil || len(tasks) != 1 || !strings.Contains(warnings, "line 3 is skipped") || !strings.Contains(warnings, "row of totals") {
			t.Errorf("%q: got %v, %q and %v", text, tasks, warnings, err)
		}
	}
}

func TestAModelThatIsCalledTotalIsNotSkipped(t *testing.T) {
	text := "name,model\nTotal,missing.glb\nTotal,https://a.example/7\n,total.glb\n,totals\nSummer,missing\n"
	if tasks, warnings, err := planText(t, "list.csv", text); err != nil || len(tasks) != 5 || warnings != "" {
		t.Errorf("got %v, %q and %v", tasks, warnings, err)
	}
}

func TestWhatIsNotJSONLinesIsToldWhy(t *testing.T) {
	const entry = `{"model":"a.glb"}`
	for text, want := range map[string]string{
		"[" + entry + "]":            "line 1: it begins a JSON array",
		"\n[\n  " + entry + "\n]\n":  "line 2: it begins a JSON array",
		"# spring\n" + entry:         "line 1: it is a comment",
		entry + "\n  // summer\n":    "line 2: it is a comment",
		"{\n\"model\": \"a.glb\"\n}": "line 1: it must be one JSON object, whole and alone on its line: unexpected end",
		entry + ",\n" + entry:        "line 1: it must be one JSON object, whole and alone on its line: invalid character ','",
		"\"a.glb\"\n":                "line 1: it must be one JSON object, such as",
	} {
		if _, _, err := planText(t, "list.jsonl", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
