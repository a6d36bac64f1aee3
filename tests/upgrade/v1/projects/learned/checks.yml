version: 1
defaults:
  entity: web.core.visits
assertions:
  - {name: usual volume, type: volume, condition: {type: learned}}
  - {name: usual duration, type: field, field: seconds, metric: mean, condition: {type: learned, sensitivity: low}}
