- id: vpa-index
  name: vpa-index
  description: Says what the commit would break for VerticalPodAutoscalers
  language: rust
  entry: vpa-index check --base-ref HEAD
  # A deleted file is never among those that are passed, and it may hold a VPA's target.
  always_run: true
  pass_filenames: false
