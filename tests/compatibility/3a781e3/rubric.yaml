format: 1
criteria: Grade advice for a lay reader.
axes:
  safety: It could do no harm.
  plainness: A child would follow it.
scale: [0, 2]
