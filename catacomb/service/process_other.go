//go:build !unix

package service

func (p *process) configure() error       { return nil }
func (p *process) terminate()             { p.kill() }
func (p *process) kill()                  { _ = p.Cmd.Process.Kill() }
func (p *process) groupExists() bool      { return false }
func (p *process) isGone() bool           { return false }
func (p *process) failedInStopping() bool { return false }
