"""A store in an S3 bucket, laid out as a folder store is. It needs the `s3` extra."""
