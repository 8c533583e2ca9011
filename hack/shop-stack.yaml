# The CloudFormation template of the stack that `make run-drift` and the tests deploy to the emulator.
Parameters:
  Port: {Type: Number, Default: 443}
Resources:
  Web:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: !Sub "web servers of ${AWS::StackName}"
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: !Ref Port, ToPort: !Ref Port, CidrIp: 0.0.0.0/0}
  Database:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: !Sub "databases of ${AWS::StackName}"
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 5432, ToPort: 5432, CidrIp: 10.0.0.0/16}
