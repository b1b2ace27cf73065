"""What warnings and diagnoses share: a life cycle, an owner, a verdict and a timeline."""
