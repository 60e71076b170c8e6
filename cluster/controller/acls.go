package controller

import "github.com/twmb/franz-go/pkg/kmsg"

func (d *decision) createACLs(req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse { return nil }

func (d *decision) deleteACLs(req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse { return nil }
