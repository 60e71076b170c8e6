package config

var quotaSettings = []setting{}
