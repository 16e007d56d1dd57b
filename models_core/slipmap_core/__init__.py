"""The science of slipmap: local files in, local files out."""
