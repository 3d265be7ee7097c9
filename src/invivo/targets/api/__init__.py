"""The protocols that backends implement, and the models that they return."""
