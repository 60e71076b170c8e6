package controller

import "github.com/twmb/franz-go/pkg/kmsg"

func (d *decision) alterCredentials(req *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	return nil
}
