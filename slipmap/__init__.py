"""Landslide susceptibility mapping: files in, a validated map out."""
