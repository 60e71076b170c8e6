package controller

import "github.com/twmb/franz-go/pkg/kmsg"

func (d *decision) replaceConfigs(req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	return nil
}

func (d *decision) updateFeatures(req *kmsg.UpdateFeaturesRequest) *kmsg.UpdateFeaturesResponse {
	return nil
}
