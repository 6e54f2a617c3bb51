# Arguments of Lightning's Trainer; add others with +trainer.NAME=VALUE.
max_epochs: ${oc.select:usual_epochs,24}  # a classifier's config may give its own usual number
max_steps: -1
precision: 32-true
devices: 1
num_nodes: 1
strategy: auto
logger: false
checkpoints: false  # keep one after each epoch, and resume from it
