- id: opgen-check
  name: opgen check
  description: Fail if the generated package is not what `opgen generate` would write.
  entry: opgen check
  language: python
  # Any file may be a kernel file's import, and a deleted one matches no pattern.
  always_run: true
  pass_filenames: false
