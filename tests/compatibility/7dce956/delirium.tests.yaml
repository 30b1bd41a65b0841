scenario: delirium.yaml
synthetic: true
tests:
  plain mention:
    notes: ['She was muddled {when}.']
    values: {when: [at dusk, all day]}
    expect: yes
  negation:
    notes: ['He is not muddled.', 'He is alert.']
    expect: no
    max_failure_rate: 0.5
  a visitor:
    notes: ['She is alert.', 'She is muddled.']
    edit: {append: A cousin came.}
