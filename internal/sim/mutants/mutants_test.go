package main

import "testing"

func TestEveryBugStillFitsTheSource(t *testing.T) {
	for _, b := range bugs {
		if _, err := b.source("../../.."); err != nil {
			t.Errorf("%s: %v", b.name, err)
		}
	}
}
