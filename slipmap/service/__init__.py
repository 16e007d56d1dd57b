"""What the API and the workers share: records, files, the queue, and the rules that bind them."""
