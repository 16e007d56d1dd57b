"""Signed notices of events, sent to the hosts that the operator has allowed."""
