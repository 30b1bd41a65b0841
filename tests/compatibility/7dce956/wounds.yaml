table: wounds.csv
blank: absent
fields:
  site: {choices: [heel, sacrum, shin]}
  width: {type: number, tolerance: 0.5}
  seen: date
  dressings: {type: list, synonyms: {foam: [sponge]}}
prompt: |-
  {note}

  {fields}
