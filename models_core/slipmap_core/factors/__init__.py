"""The conditioning factors: each is derived or aligned once, onto one grid in metres."""
