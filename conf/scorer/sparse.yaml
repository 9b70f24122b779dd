# Weights on sparse features of the words around the mentions. It has no settings.
{}
