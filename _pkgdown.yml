# docs/ holds the pages for contributors.
destination: .build/site

template:
  bootstrap: 5

articles:
  - title: Guides
    navbar: ~
    contents: [rollfit, many-series, electricity, finance, streaming, method]

reference:
  - title: Backtest a model
    contents:
      - roll_lm
      - roll_auto
      - update.roll_lm
  - title: Topics
    contents:
      - rollfit-options
      - rollfit-data
      - rollfit-formulas
      - rollfit-horizons
      - rollfit-predictors
      - rollfit-sharing
      - rollfit-choosing
      - rollfit-standard-errors
      - rollfit-limits
  - title: Read a backtest
    contents:
      - ends_with(".roll_lm")
  - title: Choose and compare
    contents:
      - contains("roll_tune")
      - roll_combine
      - contains("roll_compare")
      - as_backtest
      - contains("cusum_test")
  - title: Stream
    contents:
      - contains("online_lm")
      - online-format
      - RLS
  - title: Moments
    contents:
      - contains("moments")
  - title: Leave rows out
    contents:
      - contains("loo_lm")
