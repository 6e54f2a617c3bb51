# @package _global_
decoder: null
