package protocol

import "github.com/twmb/franz-go/pkg/kmsg"

// runTag is a tagged field of ApiVersions that only kserve knows, far above those that Kafka counts up
// from 0. A request that has it is answered with the broker's run id. That text is new
// at each start, so no copy of the broker answers with it. It is no secret.
const runTag = 0x6b73

// AskForRun returns a request for the id of a broker's run. It needs no login.
func AskForRun() *kmsg.ApiVersionsRequest {
	req := kmsg.NewPtrApiVersionsRequest()
	req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = 3, "kserve-cli", "1"
	req.UnknownTags.Set(runTag, nil)
	return req
}

// TellRun adds the id of the broker's run to a response, if the request asks for it.
func TellRun(req *kmsg.ApiVersionsRequest, resp *kmsg.ApiVersionsResponse, run string) {
	if HasTag(req.UnknownTags, runTag) {
		resp.UnknownTags.Set(runTag, []byte(run))
	}
}

// RunOf returns the id of the run that has sent a response, or "" if the response lacks it.
func RunOf(resp *kmsg.ApiVersionsResponse) (run string) {
	resp.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == runTag {
			run = string(value)
		}
	})
	return run
}
