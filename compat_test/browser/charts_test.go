//go:build ecosystem

package browser_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

// chartAfter gives a new copy of the charts a sample for each second, and returns the rate and the peak of "Records in".
// Broker 1 takes 10 records a second. The samples are those of broker 2, and are null while it does not answer.
const chartAfter = `(async (samples) => {
	const { sample, charts } = await import(new URL('ui/pages/overview-charts.js?' + Math.random(), location));
	const realNow = Date.now;
	samples.forEach((second, i) => {
		Date.now = () => 1000 * i;
		const measured = { measured_at: new Date(1000 * i).toISOString(), bytes_in: 0, bytes_out: 0, requests: 0 };
		const broker = (id, counts) => ({ id, state: 'active', ...counts && { ...measured, ...counts } });
		sample([broker(1, { run: 'only', records_in: 10 * i }), broker(2, second)]);
	});
	Date.now = realNow;
	const chart = charts()[0].firstChild;
	return chart.querySelector('strong').textContent + ', ' + chart.querySelector('.chart-foot').lastChild.textContent;
})(%s)`

func TestABrokerThatReturnsMakesNoSpikeInTheCharts(t *testing.T) {
	type counts struct {
		Run       string `json:"run"`
		RecordsIn int    `json:"records_in"`
	}
	p := startConsole(t).open(t, "#/topics")
	for name, tc := range map[string]struct {
		samples []*counts
		want    string
	}{
		"steady":               {[]*counts{{"a", 900}, {"a", 905}}, "15/s, Peak 15/s"},
		"silent":               {[]*counts{{"a", 900}, nil}, "at least 10/s, Peak at least 10/s"},
		"just back":            {[]*counts{{"a", 900}, nil, {"a", 5000}}, "at least 10/s, Peak at least 10/s"},
		"back for two samples": {[]*counts{{"a", 900}, nil, {"a", 5000}, {"a", 5005}}, "15/s, Peak at least 15/s"},
		"restarted, with less": {[]*counts{{"a", 900}, {"b", 0}}, "at least 10/s, Peak at least 10/s"},
		"restarted, with more": {[]*counts{{"a", 900}, {"b", 5000}}, "at least 10/s, Peak at least 10/s"},
	} {
		samples, err := json.Marshal(tc.samples)
		must.NoError(t, err)
		var got string
		p.Eval(fmt.Sprintf(chartAfter, samples), &got)
		if got != tc.want {
			t.Errorf("%s: the chart says %q, want %q", name, got, tc.want)
		}
	}
}
