library(testthat)
library(rollfit)

test_check("rollfit")
