"""Timings, and the plain GraphFormers that they and the tests compare against."""
