package controller

import "github.com/twmb/franz-go/pkg/kmsg"

func (d *decision) alterQuotas(req *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	return nil
}
