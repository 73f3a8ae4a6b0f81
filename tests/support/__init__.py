"""Rigs for the tests that look at ranchshim from outside."""
